#pragma once

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// The GPUs behind the Level Zero loader.
Discovery DiscoverLevelZero();

}  // namespace pbricks::runtime
