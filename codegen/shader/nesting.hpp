#pragma once

#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// Turns each block that has many exits into a loop of one trip, whose exits a driver will not nest.
void KeepBlocksFlat(ir::Kernel& kernel);

/// Throws Unsupported if a shallow driver might miscompile the kernel, whose exits are single-level.
void CheckNesting(const ir::Kernel& kernel);

}  // namespace pbricks::codegen::shader
