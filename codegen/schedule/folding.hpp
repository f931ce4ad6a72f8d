#pragma once

#include "ir/facts.hpp"

namespace pbricks::codegen {

/// If the kernel takes its position on the last axis apart into a row and a column, makes two axes of that
/// one, in the kernel and in the domain's shape in `facts`. Each element keeps its flat index.
/// Returns whether it did, and FoldBySums should follow then. Specialize must have run.
bool FoldDomain(ir::Kernel& kernel, ir::Facts& facts);

/// The reverse: makes one axis of x and y.
/// The kernel must have no `neighbor`. Specialize must have run.
bool MergeShortRows(ir::Kernel& kernel, ir::Facts& facts);

}  // namespace pbricks::codegen
