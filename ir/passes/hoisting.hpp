#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Moves what no trip changes out of loops: arithmetic, and the loads and checks that precede any exit.
void HoistInvariants(Kernel& kernel);

}  // namespace pbricks::ir
