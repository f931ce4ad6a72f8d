#pragma once

#include "pbricks/errors.hpp"

namespace pbricks {

/// A derivative would be wrong, or a tape's calls are out of order. The call has changed nothing.
class PBRICKS_API GradientError : public Error {
 public:
  using Error::Error;
};

}  // namespace pbricks
