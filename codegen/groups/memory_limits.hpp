#pragma once

#include <vector>

#include "codegen/program.hpp"

namespace pbricks::codegen {

/// Makes the objects of GroupArray parameters plain group memory, and gives those that are used.
/// Throws Unsupported if one is too large.
std::vector<int> SizeGroupArrays(ir::Kernel& kernel, const ir::Facts& facts, const Target& target);

/// Throws Unsupported if an element needs more private memory than the device gives it.
void CheckPrivateMemory(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target);

/// Throws Unsupported if a lowered program needs more memory for a team than its device has.
void CheckTeamMemory(const Program& program);

}  // namespace pbricks::codegen
