#include "runtime/providers/vulkan/hardware.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "codegen/shader/layout.hpp"
#include "codegen/spirv_features.hpp"

namespace pbricks::runtime {
namespace {

namespace spirv = codegen::spirv;

constexpr std::array kWantedExtensions{VK_EXT_MEMORY_BUDGET_EXTENSION_NAME,
                                       VK_EXT_PCI_BUS_INFO_EXTENSION_NAME,
                                       VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME,
                                       VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME,
                                       VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME,
                                       VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME,
                                       VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME};

/// Puts `link` second in the chain that `head` begins.
void Chain(auto& head, auto& link) { link.pNext = std::exchange(head.pNext, &link); }

/// Its members point to each other, so it stays where it is made.
struct Features {
  explicit Features(const VulkanHardware& hardware) {
    Chain(all, v11);
    Chain(all, v12);
    Chain(all, v13);
    if (hardware.HasExtension(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)) Chain(all, atomics);
    if (hardware.HasExtension(VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME)) Chain(all, flow);
    if (hardware.HasExtension(VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME)) Chain(all, views);
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  auto Required() {
    return std::array{std::pair(&all.features.shaderInt64, "shaderInt64"),
                      std::pair(&all.features.shaderInt16, "shaderInt16"),
                      std::pair(&v12.shaderInt8, "shaderInt8"),
                      std::pair(&v11.storageBuffer16BitAccess, "storageBuffer16BitAccess"),
                      std::pair(&v12.storageBuffer8BitAccess, "storageBuffer8BitAccess"),
                      std::pair(&v12.bufferDeviceAddress, "bufferDeviceAddress"),
                      std::pair(&v12.timelineSemaphore, "timelineSemaphore"),
                      std::pair(&v12.vulkanMemoryModel, "vulkanMemoryModel"),
                      std::pair(&v12.shaderSubgroupExtendedTypes, "shaderSubgroupExtendedTypes"),
                      std::pair(&v13.subgroupSizeControl, "subgroupSizeControl"),
                      std::pair(&v13.computeFullSubgroups, "computeFullSubgroups")};
  }
  auto Optional() {
    return std::array{&all.features.shaderFloat64,
                      &v12.shaderBufferInt64Atomics,
                      &v12.shaderSharedInt64Atomics,
                      &atomics.shaderBufferFloat32AtomicAdd,
                      &atomics.shaderBufferFloat64AtomicAdd,
                      &flow.shaderSubgroupUniformControlFlow,
                      &views.workgroupMemoryExplicitLayout,
                      &views.workgroupMemoryExplicitLayout8BitAccess,
                      &views.workgroupMemoryExplicitLayout16BitAccess};
  }

  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR flow{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR};
  VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR views{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR};
};

struct Properties {
  Properties(const VulkanDriver& vk, const VulkanHardware& hardware) {
    Chain(all, v11);
    Chain(all, v12);
    Chain(all, v13);
    if (hardware.HasExtension(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) Chain(all, pci);
    if (hardware.HasExtension(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) Chain(all, nvidia);
    if (hardware.HasExtension(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) Chain(all, amd);
    vk.vkGetPhysicalDeviceProperties2(hardware.physical, &all);
  }

  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, nullptr,
                                         VK_DRIVER_ID_MAX_ENUM};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDevicePCIBusInfoPropertiesEXT pci{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCorePropertiesAMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
};

bool HasOneSize(const Properties& properties) {
  return properties.v13.minSubgroupSize == properties.v13.maxSubgroupSize;
}

int SubGroupSize(const Properties& properties) {
  constexpr unsigned kExchanges = VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT;
  const bool can_choose = HasOneSize(properties) ||
                          (properties.v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  if (!can_choose || (properties.v11.subgroupSupportedOperations & kExchanges) != kExchanges) return 1;
  // Wider sub-groups leave each lane few registers.
  const std::uint32_t size = std::clamp(32U, properties.v13.minSubgroupSize, properties.v13.maxSubgroupSize);
  return size <= 64 ? static_cast<int>(size) : 1;
}

codegen::Target DescribeTarget(const Properties& properties, const Features& features) {
  const VkPhysicalDeviceLimits& limits = properties.all.properties.limits;
  const auto& amd = properties.amd;
  codegen::Target target{.isa = codegen::Isa::kVulkan, .version = 15};
  // Core Vulkan does not count a device's units.
  const std::uint32_t units = properties.nvidia.shaderSMCount + amd.shaderEngineCount *
                                                                    amd.shaderArraysPerEngineCount *
                                                                    amd.computeUnitsPerShaderArray;
  const bool is_discrete = properties.all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  target.compute_units = units != 0 ? static_cast<int>(units) : is_discrete ? 32 : 8;
  target.sub_group_size = SubGroupSize(properties);
  std::uint64_t largest =
      std::min({limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0], 1024U});
  // This limit holds for a shader that requires a size.
  if (target.sub_group_size > 1 && !HasOneSize(properties))
    largest =
        std::min(largest, std::uint64_t{properties.v13.maxComputeWorkgroupSubgroups} * target.sub_group_size);
  target.max_group_size = static_cast<int>(largest);
  target.group_memory = limits.maxComputeSharedMemorySize;
  target.has_double = features.all.features.shaderFloat64 != 0;
  // Drivers drop a conversion to half and back, so integer arithmetic converts.
  target.has_half = false;
  target.has_int64_atomics =
      features.v12.shaderBufferInt64Atomics != 0 && features.v12.shaderSharedInt64Atomics != 0;
  const auto offer = [&](std::string_view name, VkBool32 for_floats, VkBool32 for_doubles) {
    if (for_floats != 0) spirv::AddFeature(target, spirv::OfType(name, ir::Type::kF32));
    if (for_doubles != 0) spirv::AddFeature(target, spirv::OfType(name, ir::Type::kF64));
  };
  const VkPhysicalDeviceVulkan12Properties& modes = properties.v12;
  offer(spirv::kAtomicAdd, features.atomics.shaderBufferFloat32AtomicAdd,
        features.atomics.shaderBufferFloat64AtomicAdd);
  offer(spirv::kRoundingMode, modes.shaderRoundingModeRTEFloat32, modes.shaderRoundingModeRTEFloat64);
  offer(spirv::kSubnormalMode, modes.shaderDenormPreserveFloat32, modes.shaderDenormPreserveFloat64);
  offer(spirv::kSignedZeroMode, modes.shaderSignedZeroInfNanPreserveFloat32,
        modes.shaderSignedZeroInfNanPreserveFloat64);
  if (features.flow.shaderSubgroupUniformControlFlow != 0)
    spirv::AddFeature(target, spirv::kUniformControlFlow);
  if (features.views.workgroupMemoryExplicitLayout8BitAccess != 0 &&
      features.views.workgroupMemoryExplicitLayout16BitAccess != 0)
    spirv::AddFeature(target, spirv::kGroupViews);
  if (properties.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE) {
    spirv::AddFeature(target, spirv::kShallow);
    spirv::AddFeature(target, spirv::kFoldsDivision);
    spirv::AddFeature(target, spirv::kIdleLoads);
  }
  return target;
}

/// A family that does not also draw leaves the desktop its turn.
void ChooseQueues(const VulkanDriver& vk, VulkanHardware& hardware) {
  const auto families = VulkanDriver::List<VkQueueFamilyProperties>(
      vk.vkGetPhysicalDeviceQueueFamilyProperties, hardware.physical);
  const auto merit = [](const VkQueueFamilyProperties& family) {
    return std::pair((family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
                     (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
  };
  const auto best = std::ranges::max_element(families, {}, merit);
  if (best == families.end() || !merit(*best).first)
    throw DriverError(hardware.description.name + " cannot compute");
  hardware.queue_family = static_cast<std::uint32_t>(best - families.begin());
  hardware.queues = std::min(best->queueCount, 4U);
}

void ChooseHeap(const VulkanDriver& vk, VulkanHardware& hardware) {
  VkPhysicalDeviceMemoryProperties memory{};
  vk.vkGetPhysicalDeviceMemoryProperties(hardware.physical, &memory);
  const std::span heaps = std::span(memory.memoryHeaps).first(memory.memoryHeapCount);
  const auto best = std::ranges::max_element(heaps, {}, [](const VkMemoryHeap& heap) {
    return std::pair(heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT, heap.size);
  });
  hardware.heap = static_cast<std::uint32_t>(best - heaps.begin());
  hardware.description.memory = best->size;
}

}  // namespace

VulkanHardware::VulkanHardware(const VulkanDriver& vk, VkPhysicalDevice physical) : physical(physical) {
  VkPhysicalDeviceProperties basic{};
  vk.vkGetPhysicalDeviceProperties(physical, &basic);
  description.name = std::data(basic.deviceName);
  if (basic.apiVersion < VK_API_VERSION_1_3) throw DriverError(description.name + " has no Vulkan 1.3");
  for (const auto& offered : VulkanDriver::List<VkExtensionProperties>(
           vk.vkEnumerateDeviceExtensionProperties, physical, nullptr)) {
    for (const char* wanted : kWantedExtensions) {
      if (std::string_view(wanted) == std::data(offered.extensionName)) extensions.push_back(wanted);
    }
  }
  Features features(*this);
  vk.vkGetPhysicalDeviceFeatures2(physical, &features.all);
  for (const auto& [present, name] : features.Required()) {
    if (*present == 0) throw DriverError(description.name + " lacks Vulkan's " + name);
  }
  const Properties properties(vk, *this);
  if (properties.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE && vk.follows_clang) {
    throw DriverError(description.name +
                      " would crash in the LLVM that this process loaded earlier, as PoCL does; use 'vulkan' "
                      "before 'opencl'");
  }
  const auto& pci = properties.pci;
  if (HasExtension(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME))
    description.identity = PciAddress(pci.pciDomain, pci.pciBus, pci.pciDevice, pci.pciFunction);
  description.driver_version =
      std::string(std::data(properties.v12.driverName)) + " " + std::data(properties.v12.driverInfo);
  description.is_gpu = IsGpu(basic);
  ChooseQueues(vk, *this);
  ChooseHeap(vk, *this);
  description.largest_allocation =
      std::min({description.memory, properties.v11.maxMemoryAllocationSize, properties.v13.maxBufferSize});
  if (basic.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) MarkIntegrated(description);
  push_bytes = std::min(basic.limits.maxPushConstantsSize, 256U);
  has_one_sub_group_size = HasOneSize(properties);
  most_teams = basic.limits.maxComputeWorkGroupCount[0];
  description.target = DescribeTarget(properties, features);
  description.target.argument_bytes = static_cast<int>(push_bytes) - 8 * codegen::shader::kArgumentWords;
}

bool VulkanHardware::HasExtension(std::string_view name) const {
  return std::ranges::count(extensions, name) > 0;
}

VkDevice VulkanHardware::Open(const VulkanDriver& vk) const {
  Features offered(*this);
  vk.vkGetPhysicalDeviceFeatures2(physical, &offered.all);
  Features used(*this);
  for (const auto& [present, name] : used.Required()) *present = VK_TRUE;
  for (std::size_t i = 0; i < used.Optional().size(); ++i) *used.Optional()[i] = *offered.Optional()[i];
  const std::vector<float> priorities(queues, 0.5F);
  const VkDeviceQueueCreateInfo family{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = queue_family,
                                       .queueCount = queues,
                                       .pQueuePriorities = priorities.data()};
  const VkDeviceCreateInfo request{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &used.all,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &family,
                                   .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                   .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = nullptr;
  vk.vkCreateDevice(physical, &request, nullptr, &device);
  return device;
}

bool IsGpu(const VkPhysicalDeviceProperties& properties) {
  return properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU &&
         properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_OTHER;
}

}  // namespace pbricks::runtime
