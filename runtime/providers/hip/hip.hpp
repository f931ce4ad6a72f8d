#pragma once

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// AMD GPUs, through the runtime of HIP 5 to 7.
Discovery DiscoverHip();

}  // namespace pbricks::runtime
