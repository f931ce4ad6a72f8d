#pragma once

#include <vector>

#include "codegen/groups/group_layout.hpp"
#include "codegen/lower/elements.hpp"
#include "codegen/lower/privatize.hpp"

namespace pbricks::codegen {

/// Emits all that a team does: for each of its groups it zeroes the objects `arrays` and runs the items.
/// `version` takes its place from `groupposition` and `localposition`, and has no collectives.
void EmitGroupWalk(Program& program, Elements& elements, ir::Builder& builder, ir::Region version,
                   const GroupLayout& layout, const std::vector<int>& arrays, const PrivateAtomics& atomics);

}  // namespace pbricks::codegen
