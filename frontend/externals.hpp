// What we know of the functions whose bodies a kernel cannot see.
#pragma once

#include "frontend/importer.hpp"
#include "frontend/points_to.hpp"

namespace pbricks::frontend {

Callee ClassifyCallee(const Importer& importer, const llvm::CallBase& call);

/// Why a direct call to one keeps the kernel on the host, and what the user can do about it.
Obstacle ExplainCall(const Unit& unit, const Importer& importer, const llvm::CallBase& call);

}  // namespace pbricks::frontend
