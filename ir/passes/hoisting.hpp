#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Moves what no trip changes out of loops: arithmetic, and the loads and checks that the first trip is sure
/// to reach.
void HoistInvariants(Kernel& kernel);

}  // namespace pbricks::ir
