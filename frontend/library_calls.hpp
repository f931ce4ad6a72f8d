#pragma once

#include "frontend/importer.hpp"

namespace pbricks::frontend {

/// Replaces calls to the C library, and the intrinsics that stand for them, with builtins, simpler
/// intrinsics or calls to support/library.cpp. True if anything changed.
bool LowerLibraryCalls(Importer& importer, llvm::Function& function);

}  // namespace pbricks::frontend
