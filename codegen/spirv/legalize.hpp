#pragma once

#include "codegen/target.hpp"
#include "ir/kernel.hpp"

namespace pbricks::codegen::spirv {

/// Rewrites what SPIR-V or the device lacks or leaves undefined, so that each instruction that
/// remains is one in SPIR-V. Halves are then only moved and, if the device has them, converted
/// to and from floats. Throws Unsupported for what cannot be emulated.
void Legalize(ir::Kernel& kernel, const Target& target);

/// The part of Legalize that leaves halves only moved and converted.
void ExpandHalves(ir::Kernel& kernel, const Target& target);

/// Whether the module needs sub-groups of Target::sub_group_size.
bool UsesSubGroups(const ir::Kernel& kernel);

}  // namespace pbricks::codegen::spirv
