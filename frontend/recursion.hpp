#pragma once

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Turns a function's calls to itself into a loop. Each local, and each value that lives across a
/// call, becomes a kStack object with one frame for each level.
void RemoveRecursion(Unit& unit, llvm::Function& function);

/// Moves the depth, which all such loops share, into the entry. Nothing may be inlined afterwards.
void LocalizeDepth(Unit& unit);

}  // namespace pbricks::frontend
