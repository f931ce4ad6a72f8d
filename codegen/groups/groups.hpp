#pragma once

#include "codegen/program.hpp"

namespace pbricks::codegen {

bool HasGroups(const ir::Kernel& kernel);

/// Makes `program.kernel` the code of a worker that runs whole groups, with its arguments still unbound.
void LowerGroups(Program& program, ir::Kernel kernel, const Request& request);

/// Throws Unsupported if a lowered program needs more memory for a team than its device has.
void CheckTeamMemory(const Program& program);

}  // namespace pbricks::codegen
