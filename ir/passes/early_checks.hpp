#pragma once

#include "ir/builder.hpp"

namespace pbricks::ir {

/// Makes the checks that can come before the kernel's first effect do so. A vector of elements that fails
/// one of them has then changed nothing, and can be run again by other code. That code must be the one to
/// report the fault, since the effects before it are now missing.
void MoveChecksFirst(Kernel& kernel);

/// How many instructions at the region's start have no effect but to fault.
std::size_t CountHarmless(const Region& region);

}  // namespace pbricks::ir
