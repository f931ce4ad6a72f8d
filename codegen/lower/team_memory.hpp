// Memory that a team's workers share.
#pragma once

#include "codegen/program.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

/// Spreads the offsets from 0 up to `bytes`, `step` apart, over the workers.
void ForEachOffset(const Program& program, ir::Builder& builder, std::int64_t bytes, std::int64_t step,
                   const std::function<void(ir::Reg)>& body);

/// Has the workers fill a kGroup object, whose size and alignment are multiples of 16, with `value`.
void FillTeamMemory(const Program& program, ir::Builder& builder, int object, ir::Reg value);

}  // namespace pbricks::codegen
