#pragma once

#include "codegen/teams/crew.hpp"

namespace pbricks::codegen {

/// True if the loop's trips may run in any order: it carries nothing but integer sums, minima and the like,
/// or, with Schedule::reordered, floating sums too.
bool CanSpread(const Crew& crew, const SharedLoop& shared);

/// Emits trips of such a loop, dealt out among the workers. Gives the parameters with which the loop itself
/// goes on.
ir::Regs EmitSpreadLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared);

}  // namespace pbricks::codegen
