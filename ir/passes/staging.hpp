#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Where a counted loop reads the same values in every row, as a matrix product reads a column,
/// makes it read a private copy instead. That is dense and stays in the cache.
/// Gives the code that fills the copies, to run before the first of the rows.
Region StageColumns(Kernel& kernel, const Facts& facts, const Box& box, std::int64_t most_bytes);

}  // namespace pbricks::ir
