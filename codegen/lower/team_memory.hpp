// What the workers of a team do together.
#pragma once

#include "codegen/program.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

/// Spreads the offsets from 0 up to `bytes`, `step` apart, over the workers.
void ForEachOffset(const Program& program, ir::Builder& builder, std::int64_t bytes, std::int64_t step,
                   const std::function<void(ir::Reg)>& body);

/// Has the workers fill a kGroup object, whose size and alignment are multiples of 16, with `value`.
void FillTeamMemory(const Program& program, ir::Builder& builder, int object, ir::Reg value);

/// The size of a sub-group if the team has only whole ones, else 1.
int WholeLanes(const Program& program);

/// Joins the values of a whole sub-group of `lanes`, in a fixed order. Every lane gets the result.
ir::Reg JoinLanes(ir::Builder& builder, ir::Combiner combiner, ir::Reg value, int lanes);

}  // namespace pbricks::codegen
