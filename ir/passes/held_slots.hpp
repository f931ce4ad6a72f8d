#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Keeps in registers the slots of a stream that every trip of a loop updates. Returns whether it found
/// any, and another call may then find those of the loop around. No two streams may share memory.
bool HoldSlots(Kernel& kernel);

}  // namespace pbricks::ir
