// Exceptions, assertions and traps as checks.
#pragma once

#include "frontend/importer.hpp"

namespace pbricks::frontend {

/// Drops the landing pads. A handler that carries on becomes an obstacle.
void RemoveUnwinding(Unit& unit, llvm::Function& function);

/// Turns what throws or aborts into a fault, and drops the library calls that only prepared its
/// message. Locals must be in registers.
void CutFailingPaths(const Unit& unit, const Importer& importer, llvm::Function& function);

}  // namespace pbricks::frontend
