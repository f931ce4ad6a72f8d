#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/providers/vulkan/memory.hpp"

namespace pbricks::runtime {

/// A logical device, with what its queues and modules share.
struct VulkanContext {
  /// One of the driver's few queues. Ours take turns at it.
  struct SharedQueue {
    VkQueue handle = nullptr;
    std::mutex mutex;
  };
  struct Close {
    const VulkanDriver* vk;
    void operator()(VkDevice device) const { vk->vkDestroyDevice.Try(device, nullptr); }
  };

  VulkanContext(const VulkanDriver& vk, const VulkanHardware& hardware);

  const VulkanDriver& vk;
  const VulkanHardware& hardware;
  const std::unique_ptr<VkDevice_T, Close> device;
  VulkanMemory memory;
  VulkanOwned<VkPipelineLayout> layout;  ///< Push constants alone.
  std::deque<SharedQueue> queues;
  std::atomic<std::size_t> next_queue = 0;
};

/// A compute pipeline. codegen/shader/layout.hpp says what it takes.
struct VulkanModule final : Module {
  /// Without `constants`, which the caller uploads.
  VulkanModule(const VulkanContext& context, const codegen::Program& program, const std::string& code);

  VulkanOwned<VkPipeline> pipeline;
  std::size_t direct_arguments;
  std::unique_ptr<Buffer> constants;
};

}  // namespace pbricks::runtime
