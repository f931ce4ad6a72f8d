#pragma once

#include "ir/builder.hpp"

namespace pbricks::codegen::spirv {

/// Computes a pure instruction on halves with floats, and gives its correctly rounded result.
/// Unless the device `can_convert` between the two, integer arithmetic does that.
ir::Reg ThroughFloats(ir::Builder& builder, const ir::Instruction& instruction, bool can_convert);

}  // namespace pbricks::codegen::spirv
