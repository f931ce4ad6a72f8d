#pragma once

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Replaces the calls to the functions of pbricks/detail/loop_primitives.hpp with builtins.
void LowerLoopPrimitives(const Unit& unit, llvm::Function& function);

}  // namespace pbricks::frontend
