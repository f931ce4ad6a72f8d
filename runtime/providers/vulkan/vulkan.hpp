#pragma once

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// The GPUs behind the Vulkan loader, or its software devices if it has no GPU. Each is tested when it is
/// first found.
Discovery DiscoverVulkan();

/// Tells that without starting any device.
bool VulkanHasGpu();

}  // namespace pbricks::runtime
