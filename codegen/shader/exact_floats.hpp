#pragma once

#include "codegen/target.hpp"
#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

enum class Subnormals : bool { kMayFlush, kKept };

/// Surrounds each instruction on floats and doubles that the device gets wrong with what makes it
/// exact. The target's features say which those are. Throws Unsupported if that cannot be done.
void CorrectFloats(ir::Kernel& kernel, const Target& target, MathMode math, Subnormals subnormals);

}  // namespace pbricks::codegen::shader
