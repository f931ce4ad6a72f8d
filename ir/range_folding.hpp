#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Removes the checks, branches, clamps and conversions that integer ranges decide for the elements
/// in `box`, and marks the arithmetic that cannot wrap. Most proofs need the shapes.
void FoldByRanges(Kernel& kernel, const Facts& facts, const Box& box);

/// Does 64-bit comparisons, clamps and divisions in 32 bits where the operands fit.
void NarrowByRanges(Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir
