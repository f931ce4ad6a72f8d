#pragma once

#include "codegen/groups/group_layout.hpp"

namespace pbricks::codegen {

/// Writes the collectives of a group as shuffles, group memory and barriers. Each has at least one
/// barrier, and joins its values in an order that depends on the layout alone.
void ExpandCollectives(ir::Kernel& kernel, const GroupLayout& layout);

}  // namespace pbricks::codegen
