#pragma once

#include "codegen/program.hpp"

namespace pbricks::codegen {

/// Leaves only the atomics that LLVM and hardware have: on floats just addition, and no
/// multiplication. The others work on the bits, if need be in a compare-exchange loop, as does an
/// addition whose subnormals the hardware would flush.
void ExpandAtomics(Program& program);

}  // namespace pbricks::codegen
