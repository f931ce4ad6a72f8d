#pragma once

#include "frontend/host_objects.hpp"
#include "frontend/importer.hpp"
#include "frontend/passes.hpp"

namespace pbricks::frontend {

/// Makes Unit::entry: the user's entry as one optimised function. It calls builtins, intrinsics and
/// functions with no visible body, and nothing else.
void Flatten(Unit& unit, Importer& importer, HostObjects& host, Passes& passes, llvm::Function& entry);

}  // namespace pbricks::frontend
