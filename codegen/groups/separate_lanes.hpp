#pragma once

#include "ir/facts.hpp"

namespace pbricks::codegen {

/// For a CPU whose sub-groups of `lanes` keep to rows: writes the local x as its sub-group's plus
/// `lane`, and takes `lane` out of divisions, masks and loop counters. Indices then show that they
/// are uniform or linear.
void SeparateLanes(ir::Kernel& kernel, int lanes, const ir::Facts& facts);

}  // namespace pbricks::codegen
