#pragma once

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// Adds to the target's features how the device's arithmetic falls short; see codegen/spirv_features.hpp.
/// Throws DriverError for a driver that ends long loops early.
void TestArithmetic(Device& device, DeviceDescription& description);

}  // namespace pbricks::runtime
