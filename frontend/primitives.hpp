#pragma once

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Replaces calls to pbricks::detail::primitive with builtins.
void LowerPrimitives(llvm::Function& function);

/// Gives every builtin a constant parameter number, by trying each that a chosen handle may hold.
void DispatchOnParameters(Unit& unit);

}  // namespace pbricks::frontend
