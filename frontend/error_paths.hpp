#pragma once

#include "frontend/importer.hpp"

namespace pbricks::frontend {

/// Drops what only prepares or reports a fault.
void ShortenErrorPaths(const Unit& unit, const Importer& importer, llvm::Function& function);

}  // namespace pbricks::frontend
