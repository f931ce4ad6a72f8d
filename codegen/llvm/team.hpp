#pragma once

#include "codegen/llvm/lanes.hpp"

namespace pbricks::codegen {

/// True for the instructions that number workers or let them cooperate.
bool IsTeamInstruction(ir::Op op);

/// Emits one with the target's own means, and gives its result if it has one.
llvm::Value* EmitTeamInstruction(Lanes& lanes, const ir::Instruction& instruction);

/// The workers that an atomic or a fence must be visible to: one team's, or the device's.
llvm::SyncScope::ID SyncScope(Lanes& lanes, bool team_only);

}  // namespace pbricks::codegen
