// What pbricks throws. No error ends the process, and the next launch works.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "pbricks/detail/export.hpp"

namespace pbricks {

class PBRICKS_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes disagree, written arguments overlap, or a size, constant or name is out of range.
/// The data is untouched.
class PBRICKS_API ArgumentError : public Error {
 public:
  using Error::Error;
};

/// The launch cannot run as asked and may not fall back, or memory ran out. The data is untouched.
class PBRICKS_API ProviderError : public Error {
 public:
  using Error::Error;
};

/// An element faulted. Inputs and reduction targets are intact; outputs are unspecified.
class PBRICKS_API KernelError : public Error {
 public:
  KernelError(const std::string& message, std::int64_t index) : Error(message), index_(index) {}

  /// The flat index of the lowest element that faulted.
  std::int64_t Index() const { return index_; }

 private:
  std::int64_t index_;
};

/// A device failed after work began. Outputs are unspecified.
class PBRICKS_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// Options::progress stopped the launch. Inputs and reduction targets are intact; outputs are unspecified.
class PBRICKS_API Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace pbricks
