#pragma once

#include "codegen/target.hpp"
#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// Writes out `floor`, `ceil`, `roundtozero` and `roundeven` for the types that the device rounds wrongly.
void ExpandRounding(ir::Kernel& kernel, const Target& target);

}  // namespace pbricks::codegen::shader
