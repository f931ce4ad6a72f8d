// Tests of what a device's properties do not promise, or promise wrongly. Each runs once for a device,
// driver and build of the library, and the disk cache keeps its answer.
#pragma once

#include <functional>
#include <string>

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// What `test` gives, or gave in an earlier process.
std::string Remembered(const std::string& name, const DeviceDescription& device,
                       const std::function<std::string()>& test);

/// Sets the size of sub-groups to 1 unless they work.
void TestSubGroups(Device& device, DeviceDescription& description);

}  // namespace pbricks::runtime
