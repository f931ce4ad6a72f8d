#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Where an inner loop loads one slot again and again from a stream that it also writes, adds a version that
/// loads it once, for when the loop's stores all lie elsewhere. Run it after PeelFirstTrips and Simplify.
/// With `are_aliased`, a store to any other stream may reach the slot.
void HoldLoads(Kernel& kernel, bool are_aliased);

}  // namespace pbricks::ir
