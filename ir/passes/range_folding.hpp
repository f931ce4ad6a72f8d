#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Removes the checks, branches, clamps and conversions that integer ranges decide for the elements
/// in `box`, and marks the arithmetic that cannot wrap. Most proofs need the shapes.
void FoldByRanges(Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir
