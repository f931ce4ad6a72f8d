#pragma once

#include "pbricks/errors.hpp"

namespace pbricks {

/// A file cannot be read or written, or does not hold what the stream does. The stream, and any
/// earlier file of that name, are untouched.
class PBRICKS_API FileError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

}  // namespace pbricks
