#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Where a loop reads the same values at every position along `axis`, as a matrix product reads a column in
/// every row, makes it read a private copy instead. That is dense and stays in the cache.
/// Gives the code that fills the copies, to run before the first of those positions.
Region StageColumns(Kernel& kernel, int axis, std::int64_t most_bytes);

/// Where an inner loop gathers the same values in every trip of the loop around it, as a search for the
/// nearest centre reads its point, copies them before the outer loop. Returns how many loads now read a copy.
int StageRepeatedGathers(Kernel& kernel, std::int64_t most_bytes);

}  // namespace pbricks::ir
