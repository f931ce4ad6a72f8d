#include "runtime/providers/vulkan/memory.hpp"

#include <algorithm>
#include <array>
#include <bit>

#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_STATS_STRING_ENABLED 0
#define VMA_ASSERT(condition) static_cast<void>(0)  // It would end the process.
#include <vk_mem_alloc.h>

namespace pbricks::runtime {

VulkanBuffer::VulkanBuffer(VulkanMemory& memory, std::size_t bytes, Place place) : memory_(memory) {
  const VulkanDriver& vk = memory.vk_;
  if (Driver::IsGone()) vk.Fail("vmaCreateBuffer", Driver::kGone);
  if (bytes > memory.hardware_.description.largest_allocation)
    vk.Fail("vmaCreateBuffer", VK_ERROR_OUT_OF_DEVICE_MEMORY);
  VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = bytes,
                            .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VmaAllocationCreateInfo request{};
  if (place == Place::kDevice) {
    buffer.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    // Beyond the budget a driver may page to the host, which is far slower than a launch in pieces.
    request.flags = VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT;
    request.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE;
    request.requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  } else {
    request.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT | VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
    request.usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST;
    request.requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  }
  constexpr VkDeviceSize kAlignment = 256;
  VmaAllocationInfo made{};
  const VkResult status = vmaCreateBufferWithAlignment(memory.allocator_, &buffer, &request, kAlignment,
                                                       &handle_, &allocation_, &made);
  if (status != VK_SUCCESS) vk.Fail("vmaCreateBuffer", status);
  if (place == Place::kDevice) {
    const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                          .buffer = handle_};
    address_ = vk.vkGetBufferDeviceAddress.Get(memory.device_, &which);
    return;
  }
  data_ = static_cast<std::byte*>(made.pMappedData);
  const std::scoped_lock lock(memory.mutex_);
  memory.mapped_[std::bit_cast<std::uintptr_t>(data_)] = {handle_, bytes};
}

VulkanBuffer::~VulkanBuffer() {
  if (Driver::IsGone()) return;
  if (data_ != nullptr) {
    const std::scoped_lock lock(memory_.mutex_);
    memory_.mapped_.erase(std::bit_cast<std::uintptr_t>(data_));
  }
  vmaDestroyBuffer(memory_.allocator_, handle_, allocation_);
}

VulkanMemory::VulkanMemory(const VulkanDriver& vk, const VulkanHardware& hardware, VkDevice device)
    : vk_(vk), hardware_(hardware), device_(device) {
  const VmaVulkanFunctions functions{
      .vkGetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(vk.Find("vkGetInstanceProcAddr")),
      .vkGetDeviceProcAddr = reinterpret_cast<PFN_vkGetDeviceProcAddr>(vk.Find("vkGetDeviceProcAddr"))};
  VmaAllocatorCreateInfo request{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                 .physicalDevice = hardware.physical,
                                 .device = device,
                                 .preferredLargeHeapBlockSize = 64 << 20,
                                 .pVulkanFunctions = &functions,
                                 .instance = vk.instance,
                                 .vulkanApiVersion = VK_API_VERSION_1_3};
  if (hardware.HasExtension(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
    request.flags |= VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
  const VkResult status = vmaCreateAllocator(&request, &allocator_);
  if (status != VK_SUCCESS) vk.Fail("vmaCreateAllocator", status);
}

VulkanMemory::~VulkanMemory() {
  if (!Driver::IsGone()) vmaDestroyAllocator(allocator_);
}

std::size_t VulkanMemory::FreeBytes() const {
  if (Driver::IsGone()) vk_.Fail("vmaGetHeapBudgets", Driver::kGone);
  vmaSetCurrentFrameIndex(allocator_, 0);  // This asks the driver afresh.
  std::array<VmaBudget, VK_MAX_MEMORY_HEAPS> heaps{};
  vmaGetHeapBudgets(allocator_, heaps.data());
  const VmaBudget& heap = heaps[hardware_.heap];
  return std::min(heap.budget - std::min(heap.usage, heap.budget), hardware_.description.memory);
}

std::optional<VulkanMemory::Spot> VulkanMemory::FindMapped(const void* data) {
  const auto address = std::bit_cast<std::uintptr_t>(data);
  const std::scoped_lock lock(mutex_);
  const auto found = mapped_.lower_bound(address);
  if (found == mapped_.end() || address - found->first >= found->second.bytes) return std::nullopt;
  return Spot{found->second.buffer, address - found->first};
}

}  // namespace pbricks::runtime
