#pragma once

#include "codegen/target.hpp"
#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// Replaces each function of <cmath> by its code, which is the same as for PTX. A `math1` that
/// remains is the device's own approximation. Run it after CorrectFloats. Throws Unsupported.
void ExpandMathFunctions(ir::Kernel& kernel, const Target& target, MathMode math);

}  // namespace pbricks::codegen::shader
