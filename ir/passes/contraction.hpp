#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Fuses each floating sum of a product into an `fma`. Doing it here, before any version of the
/// kernel is made, gives every version and every element the same roundings.
void FuseMultiplyAdds(Kernel& kernel);

}  // namespace pbricks::ir
