#pragma once

#include <string_view>

#include "codegen/target.hpp"

namespace pbricks::codegen {

/// The target for an ID such as "gfx1100" or "gfx90a:sramecc+:xnack-". A wave size of 0 is the
/// processor's usual one. Throws Unsupported for a processor that LLVM does not know.
Target AmdgcnTarget(std::string_view id, int wave_size = 0);

/// Throws Unsupported for a mode that the processor lacks or the ID repeats. AmdgcnTarget passes over a mode
/// that it does not know, since a later runtime may report one.
void CheckAmdgcnModes(std::string_view id);

}  // namespace pbricks::codegen
