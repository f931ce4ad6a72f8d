#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Makes a loop that steps its counter before it uses it count with the stepped value.
void AdvanceCounters(Kernel& kernel);

/// Runs the first trip of an inner loop ahead of it, if that trip loads what all the others would load again.
/// Simplify then drops those loads from the loop, or HoldLoads does where the stream is also written.
void PeelFirstTrips(Kernel& kernel);

}  // namespace pbricks::ir
