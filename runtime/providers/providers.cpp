#include "runtime/providers/cuda/cuda.hpp"
#include "runtime/providers/device.hpp"
#include "runtime/providers/hip/hip.hpp"
#include "runtime/providers/level_zero/level_zero.hpp"
#include "runtime/providers/opencl/opencl.hpp"
#include "runtime/providers/vulkan/vulkan.hpp"

namespace pbricks::runtime {

#ifdef PBRICKS_WITHOUT_LEVEL_ZERO
Discovery DiscoverLevelZero() { return {.absence = "pbricks was built without Level Zero's headers"}; }
#endif
#ifdef PBRICKS_WITHOUT_VULKAN
Discovery DiscoverVulkan() {
  return {.absence = "pbricks was built without Vulkan's headers or its memory allocator"};
}
bool VulkanHasGpu() { return false; }
#endif

std::span<const Provider> DeviceProviders() {
  // Not destroyed, because a launch may come from the destructor of a static.
  static const auto* const providers =
      new std::vector<Provider>{{"cuda", DiscoverCuda},
                                {"hip", DiscoverHip},
                                {"level-zero", DiscoverLevelZero},
                                {"opencl", DiscoverOpenCl, true},
                                {"vulkan", DiscoverVulkan, false, VulkanHasGpu}};
  return *providers;
}

}  // namespace pbricks::runtime
