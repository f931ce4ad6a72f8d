#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Takes the updates of what a loop carries out of the branches in it, so that those branches depend on no
/// earlier trip.
void LiftUpdates(Kernel& kernel);

}  // namespace pbricks::ir
