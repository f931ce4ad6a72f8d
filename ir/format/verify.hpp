#pragma once

#include <cstddef>
#include <string>

#include "ir/error.hpp"
#include "ir/kernel.hpp"

namespace pbricks::ir {

/// How deep constructs may nest. Passes recurse, so this bounds their stack.
inline constexpr int kMaxNesting = 2000;

/// An InvalidKernel that one instruction is to blame for.
class InvalidInstruction : public InvalidKernel {
 public:
  InvalidInstruction(const std::string& message, std::size_t number)
      : InvalidKernel(message), number_(number) {}

  /// From 0, in the order of Walk.
  std::size_t Number() const { return number_; }

 private:
  std::size_t number_;
};

/// Throws InvalidKernel, naming the instruction, unless the kernel is well formed.
void Verify(const Kernel& kernel);

}  // namespace pbricks::ir
