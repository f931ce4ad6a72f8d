#pragma once

#include "ir/kernel.hpp"

namespace pbricks::codegen {

/// Leaves only the atomics that LLVM and hardware have: on floats just addition, and no
/// multiplication. The others work on the bits, if need be in a compare-exchange loop.
void ExpandAtomics(ir::Kernel& kernel);

}  // namespace pbricks::codegen
