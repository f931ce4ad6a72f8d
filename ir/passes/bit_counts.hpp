#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Replaces each loop that only counts the set bits of a number, or its length in bits, with one instruction.
void CountBits(Kernel& kernel);

}  // namespace pbricks::ir
