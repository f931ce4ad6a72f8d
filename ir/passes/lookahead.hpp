#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// A check after each load makes a GPU wait for memory once a load. So a counting loop that only
/// reads gets a forerunner that makes `trips` trips in lockstep, with their loads in flight together.
/// When a check would fail or few trips are left, the original loop takes over from there.
void AddLookahead(Kernel& kernel, int trips);

}  // namespace pbricks::ir
