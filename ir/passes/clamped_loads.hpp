#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Turns a load at a clamped or selected x into a branch between loads whose offsets are linear in
/// x. SIMD code then needs a masked load and a broadcast in place of a gather.
void SplitClampedLoads(Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir
