#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Does 64-bit comparisons, clamps and divisions in 32 bits where the operands fit. With `keeps_counters` it
/// leaves the tests by which FindCounter knows a loop.
void NarrowByRanges(Kernel& kernel, const Facts& facts, const Box& box, bool keeps_counters = false);

/// C++ widens bytes and shorts to int. Where the results fit, this does their arithmetic in 16 bits,
/// of which a SIMD register holds twice as many.
void NarrowToHalves(Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir
