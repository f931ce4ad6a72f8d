#pragma once

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Removes from a freshly copied function what depends on the user's options (attributes, fast-math
/// flags, instrumentation, lifetime scopes), and guards its divisions.
void Normalize(Unit& unit, llvm::Function& function);

}  // namespace pbricks::frontend
