#pragma once

#include <span>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Turns these constant parameters into gathers of one element, so that their values can stay on a device.
/// A kernel that follows a pointer in one of them gets an obstacle, since only the host could read it.
void ReadConstantsFromStreams(Kernel& kernel, std::span<const int> parameters);

}  // namespace pbricks::ir
