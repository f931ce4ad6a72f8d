#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Makes loops over pointers, loops with several counters and loops over a window around the element count
/// their trips from 0. Returns whether it changed one, and FoldByRanges should follow then.
bool RecountLoops(Kernel& kernel, const Facts& facts, const Box& box);

/// Makes a nest of each short loop that takes its counter apart into a quotient and a remainder.
/// Returns whether it did, and FoldBySums should follow then.
bool NestLoops(Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir
