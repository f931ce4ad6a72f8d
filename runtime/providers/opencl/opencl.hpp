#pragma once

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// The devices behind the OpenCL ICD loader that take SPIR-V.
Discovery DiscoverOpenCl();

}  // namespace pbricks::runtime
