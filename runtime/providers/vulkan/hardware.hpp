#pragma once

#include <vector>

#include "runtime/providers/vulkan/api.hpp"

namespace pbricks::runtime {

/// What a physical device offers, and what of that the provider turns on.
struct VulkanHardware {
  /// Throws DriverError for a device that cannot run our kernels.
  VulkanHardware(const VulkanDriver& vk, VkPhysicalDevice physical);

  /// The caller owns the logical device.
  VkDevice Open(const VulkanDriver& vk) const;
  bool HasExtension(std::string_view name) const;

  VkPhysicalDevice physical;
  /// As the properties have it. The self-tests add what they find.
  DeviceDescription description;
  std::uint32_t queue_family = 0;
  std::uint32_t queues = 1;
  std::uint32_t heap = 0;  ///< The largest of the device's own.
  std::uint32_t push_bytes = 0;
  std::uint32_t most_teams = 0;  ///< In x, in one dispatch.
  bool has_one_sub_group_size = false;
  std::vector<const char*> extensions;
};

/// False for a device that is software.
bool IsGpu(const VkPhysicalDeviceProperties& properties);

}  // namespace pbricks::runtime
