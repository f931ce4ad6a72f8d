#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Puts `factor` trips into one, in each innermost loop of at most `largest` instructions that
/// counts to a constant. Every trip keeps its exit test; FoldByRanges removes those it can.
void UnrollLoops(Kernel& kernel, int factor, std::int64_t largest);

}  // namespace pbricks::ir
