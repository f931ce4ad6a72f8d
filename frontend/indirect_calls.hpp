#pragma once

#include "frontend/importer.hpp"

namespace pbricks::frontend {

/// Puts before each indirect call of the entry a direct one for every new function that its pointer may
/// hold. True if there were any. Inlining those may reveal more, so the indirect call stays.
bool TryIndirectCalls(const Unit& unit, const Importer& importer);

/// Once there is nothing more to try, makes the indirect calls into kLostCallee builtins.
/// True if there were any.
bool GiveUpIndirectCalls(const Unit& unit);

}  // namespace pbricks::frontend
