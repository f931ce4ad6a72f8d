#pragma once

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Gives a freshly copied function the same form under all of the user's options, and guards its divisions.
void Normalize(Unit& unit, llvm::Function& function);

}  // namespace pbricks::frontend
