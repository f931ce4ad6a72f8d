#pragma once

#include "ir/derivatives/numbers.hpp"
#include "ir/kernel.hpp"

namespace pbricks::ir::derivatives {

/// Makes the kernel work on a private copy of the element's own slot in a stream, which must be all that
/// it touches there. The copy is loaded first, unless it starts as zeros, and all of it is stored last.
/// `numbers` are moved as floats, and the rest as integers.
void Localize(Kernel& kernel, int object, const Numbers& numbers, bool starts_as_zeros);

}  // namespace pbricks::ir::derivatives
