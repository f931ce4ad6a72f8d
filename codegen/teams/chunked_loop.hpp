#pragma once

#include "codegen/teams/crew.hpp"

namespace pbricks::codegen {

/// Emits trips of a loop whose terms the team computes into group memory, and whose owners take them from
/// there in order. `active` is true for an owner whose element has reached the loop. Gives the parameters
/// with which the loop itself goes on.
ir::Regs EmitChunkedLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared, ir::Reg active);

}  // namespace pbricks::codegen
