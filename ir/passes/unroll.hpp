#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Puts `factor` trips into one, in each innermost loop of at most `largest` instructions that
/// counts to a constant. Every trip keeps its exit test; FoldByRanges removes those it can.
void UnrollLoops(Kernel& kernel, int factor, std::int64_t largest);

/// A block that does what the loop does, which must not go back from its `trips`-th trip.
Instruction Unrolled(Kernel& kernel, const Instruction& loop, std::int64_t trips);

}  // namespace pbricks::ir
