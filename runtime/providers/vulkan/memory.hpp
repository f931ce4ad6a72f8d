#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/providers/vulkan/hardware.hpp"

struct VmaAllocator_T;
struct VmaAllocation_T;

namespace pbricks::runtime {

class VulkanMemory;

/// On the device, or mapped in the host.
class VulkanBuffer final : public PinnedBuffer {
 public:
  enum class Place : bool { kDevice, kHost };

  VulkanBuffer(VulkanMemory& memory, std::size_t bytes, Place place);
  VulkanBuffer(const VulkanBuffer&) = delete;
  VulkanBuffer& operator=(const VulkanBuffer&) = delete;
  ~VulkanBuffer() override;

  static VulkanBuffer& Of(Buffer& buffer) { return static_cast<VulkanBuffer&>(buffer); }

  VkBuffer Handle() const { return handle_; }
  /// Of a buffer on the device.
  std::uint64_t Address() const { return address_; }
  std::byte* Data() override { return data_; }

 private:
  VulkanMemory& memory_;
  VkBuffer handle_ = nullptr;
  VmaAllocation_T* allocation_ = nullptr;
  std::uint64_t address_ = 0;
  std::byte* data_ = nullptr;
};

/// A logical device's memory, which the Vulkan Memory Allocator deals out.
class VulkanMemory {
 public:
  struct Spot {
    VkBuffer buffer;
    std::size_t offset;
  };

  VulkanMemory(const VulkanDriver& vk, const VulkanHardware& hardware, VkDevice device);
  VulkanMemory(const VulkanMemory&) = delete;
  VulkanMemory& operator=(const VulkanMemory&) = delete;
  ~VulkanMemory();

  std::size_t FreeBytes() const;
  /// Where the device finds this host memory, if it lies in one of our buffers.
  std::optional<Spot> FindMapped(const void* data);

 private:
  friend VulkanBuffer;
  struct Mapping {
    VkBuffer buffer;
    std::size_t bytes;
  };

  const VulkanDriver& vk_;
  const VulkanHardware& hardware_;
  VkDevice device_;
  VmaAllocator_T* allocator_ = nullptr;
  std::mutex mutex_;
  std::map<std::uintptr_t, Mapping, std::greater<>> mapped_;
};

}  // namespace pbricks::runtime
