#pragma once

#include <string_view>

#include "codegen/target.hpp"

namespace pbricks::codegen {

/// The target for an ID such as "gfx1100" or "gfx90a:sramecc+:xnack-". A wave size of 0 is the
/// processor's usual one. Throws Unsupported for a processor that LLVM does not know.
Target AmdgcnTarget(std::string_view id, int wave_size = 0);

}  // namespace pbricks::codegen
