#pragma once

#include <vulkan/vulkan_core.h>

#include <vector>

#include "runtime/providers/driver.hpp"

namespace pbricks::runtime {

/// The Khronos loader, and the process's one instance.
class VulkanDriver final : public Driver {
 public:
  VulkanDriver();

  /// Reads a list through vkEnumeratePhysicalDevices or the like.
  template <class T, class Call, class... Keys>
  static std::vector<T> List(const Call& call, Keys... keys) {
    std::uint32_t count = 0;
    call(keys..., &count, nullptr);
    std::vector<T> list(count);
    if (count != 0) call(keys..., &count, list.data());
    list.resize(count);
    return list;
  }

  VkInstance instance = nullptr;
  /// The drivers were loaded after a Clang that is visible to the whole process, as PoCL makes its own. Their
  /// LLVM is then bound to parts of that one.
  bool follows_clang = false;

  PBRICKS_DRIVER_CALL(vkCreateInstance);
  PBRICKS_DRIVER_CALL(vkEnumeratePhysicalDevices);
  PBRICKS_DRIVER_CALL(vkEnumerateDeviceExtensionProperties);
  PBRICKS_DRIVER_CALL(vkGetPhysicalDeviceProperties);
  PBRICKS_DRIVER_CALL(vkGetPhysicalDeviceProperties2);
  PBRICKS_DRIVER_CALL(vkGetPhysicalDeviceFeatures2);
  PBRICKS_DRIVER_CALL(vkGetPhysicalDeviceMemoryProperties);
  PBRICKS_DRIVER_CALL(vkGetPhysicalDeviceQueueFamilyProperties);
  PBRICKS_DRIVER_CALL(vkCreateDevice);
  PBRICKS_DRIVER_CALL(vkDestroyDevice);
  PBRICKS_DRIVER_CALL(vkGetDeviceQueue);
  PBRICKS_DRIVER_CALL(vkGetBufferDeviceAddress);
  PBRICKS_DRIVER_CALL(vkCreateShaderModule);
  PBRICKS_DRIVER_CALL(vkDestroyShaderModule);
  PBRICKS_DRIVER_CALL(vkCreatePipelineLayout);
  PBRICKS_DRIVER_CALL(vkDestroyPipelineLayout);
  PBRICKS_DRIVER_CALL(vkCreateComputePipelines);
  PBRICKS_DRIVER_CALL(vkDestroyPipeline);
  PBRICKS_DRIVER_CALL(vkCreateCommandPool);
  PBRICKS_DRIVER_CALL(vkResetCommandPool);
  PBRICKS_DRIVER_CALL(vkDestroyCommandPool);
  PBRICKS_DRIVER_CALL(vkAllocateCommandBuffers);
  PBRICKS_DRIVER_CALL(vkBeginCommandBuffer);
  PBRICKS_DRIVER_CALL(vkEndCommandBuffer);
  PBRICKS_DRIVER_CALL(vkCmdPipelineBarrier);
  PBRICKS_DRIVER_CALL(vkCmdCopyBuffer);
  PBRICKS_DRIVER_CALL(vkCmdFillBuffer);
  PBRICKS_DRIVER_CALL(vkCmdBindPipeline);
  PBRICKS_DRIVER_CALL(vkCmdPushConstants);
  PBRICKS_DRIVER_CALL(vkCmdDispatch);
  PBRICKS_DRIVER_CALL(vkQueueSubmit);
  PBRICKS_DRIVER_CALL(vkCreateSemaphore);
  PBRICKS_DRIVER_CALL(vkDestroySemaphore);
  PBRICKS_DRIVER_CALL(vkGetSemaphoreCounterValue);
  PBRICKS_DRIVER_CALL(vkWaitSemaphores);

 protected:
  std::string Describe(int status) const override;
  bool IsOutOfMemory(int status) const override {
    return status == VK_ERROR_OUT_OF_DEVICE_MEMORY || status == VK_ERROR_OUT_OF_HOST_MEMORY ||
           status == VK_ERROR_TOO_MANY_OBJECTS;
  }
};

/// Owns an object of a logical device.
template <class Handle>
struct VulkanReleaser {
  using pointer = Handle;  // NOLINT(readability-identifier-naming): std::unique_ptr asks for this name.
  const DriverCall<void(VkDevice, Handle, const VkAllocationCallbacks*)>* destroy = nullptr;
  VkDevice device = nullptr;
  void operator()(Handle handle) const { destroy->Try(device, handle, nullptr); }
};
template <class Handle>
using VulkanOwned = std::unique_ptr<Handle, VulkanReleaser<Handle>>;

/// Calls vkCreateSemaphore or the like.
template <class Handle, class Call, class... Arguments>
VulkanOwned<Handle> CreateOwned(
    const DriverCall<void(VkDevice, Handle, const VkAllocationCallbacks*)>& destroy, const Call& create,
    VkDevice device, Arguments... arguments) {
  Handle handle = nullptr;
  create(device, arguments..., nullptr, &handle);
  return {handle, {&destroy, device}};
}

}  // namespace pbricks::runtime
