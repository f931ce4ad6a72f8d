#include "runtime/providers/level_zero/api.hpp"

#include <algorithm>
#include <cstdio>

#include "codegen/spirv_features.hpp"

namespace pbricks::runtime {
namespace {

std::uint32_t FindQueueGroup(const LevelZeroDriver& ze, ze_device_handle_t device) {
  const auto groups = LevelZeroDriver::List(
      ze_command_queue_group_properties_t{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
      ze.zeDeviceGetCommandQueueGroupProperties, device);
  constexpr unsigned kWanted =
      ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
  for (std::uint32_t index = 0; index < groups.size(); ++index) {
    if ((groups[index].flags & kWanted) == kWanted && groups[index].maxMemoryFillPatternSize >= 1)
      return index;
  }
  throw DriverError("the device has no queue that both computes and copies");
}

bool HasExtension(const LevelZeroDriver& ze, ze_driver_handle_t driver, std::string_view name) {
  const auto extensions =
      LevelZeroDriver::List(ze_driver_extension_properties_t{}, ze.zeDriverGetExtensionProperties, driver);
  return std::ranges::any_of(extensions,
                             [&](const auto& extension) { return name == std::data(extension.name); });
}

void ReadModuleProperties(const LevelZeroDriver& ze, ze_driver_handle_t driver, ze_device_handle_t device,
                          LevelZeroDescription& description) {
  ze_float_atomic_ext_properties_t atomics{ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES};
  ze_device_module_properties_t module{ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
  if (HasExtension(ze, driver, ZE_FLOAT_ATOMICS_EXT_NAME)) module.pNext = &atomics;
  ze.zeDeviceGetModuleProperties(device, &module);
  if (module.spirvVersionSupported == 0) throw DriverError(description.device.name + " does not take SPIR-V");

  codegen::Target& target = description.device.target;
  target.isa = codegen::Isa::kSpirv;
  target.version = static_cast<int>(10 * ZE_MAJOR_VERSION(module.spirvVersionSupported) +
                                    ZE_MINOR_VERSION(module.spirvVersionSupported));
  target.has_double = (module.flags & ZE_DEVICE_MODULE_FLAG_FP64) != 0;
  target.has_half = (module.flags & ZE_DEVICE_MODULE_FLAG_FP16) != 0;
  target.has_int64_atomics = (module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS) != 0;
  constexpr unsigned kAdd = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
  target.has_float_atomic_add =
      (atomics.fp32Flags & kAdd) == kAdd && (!target.has_double || (atomics.fp64Flags & kAdd) == kAdd);
  if (module.maxArgumentsSize != 0) target.argument_bytes = static_cast<int>(module.maxArgumentsSize);
  // ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT is not read. Intel's compiler takes a build option for exact
  // division, and writes longer code for it even on the GPUs that leave that flag clear.
  description.has_subnormals = (module.fp32flags & ZE_DEVICE_FP_FLAG_DENORM) != 0;
}

std::string FindIdentity(const LevelZeroDriver& ze, ze_device_handle_t device) {
  ze_pci_ext_properties_t pci{ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
  if (!ze.zeDevicePciGetPropertiesExt.IsPresent() || ze.zeDevicePciGetPropertiesExt.Try(device, &pci) != 0)
    return "";
  return PciAddress(pci.address.domain, pci.address.bus, pci.address.device, pci.address.function);
}

}  // namespace

std::string LevelZeroDriver::Describe(int status) const {
  std::array<char, 24> number{};
  std::snprintf(number.data(), number.size(), "error 0x%x", static_cast<unsigned>(status));
  const std::string suffix = " (" + std::string(number.data()) + ")";
  switch (status) {
    case ZE_RESULT_ERROR_DEVICE_LOST: return "the device was lost" + suffix;
    case ZE_RESULT_ERROR_MODULE_BUILD_FAILURE: return "the kernel does not compile" + suffix;
    case ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION:
      return "the group is too large for this kernel" + suffix;
    default: return IsOutOfMemory(status) ? "out of memory" + suffix : number.data();
  }
}

LevelZeroDescription DescribeLevelZeroDevice(const LevelZeroDriver& ze, ze_driver_handle_t driver,
                                             ze_device_handle_t device) {
  ze_driver_properties_t version{ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  ze.zeDriverGetProperties(driver, &version);
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, nullptr, ZE_DEVICE_TYPE_GPU};
  ze.zeDeviceGetProperties(device, &properties);
  ze_device_compute_properties_t compute{ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
  ze.zeDeviceGetComputeProperties(device, &compute);
  const auto memories =
      LevelZeroDriver::List(ze_device_memory_properties_t{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES},
                            ze.zeDeviceGetMemoryProperties, device);

  LevelZeroDescription result;
  DeviceDescription& description = result.device;
  description.name = std::data(properties.name);
  description.identity = FindIdentity(ze, device);
  description.driver_version = std::to_string(version.driverVersion);
  description.is_gpu = properties.type == ZE_DEVICE_TYPE_GPU;
  description.largest_allocation = properties.maxMemAllocSize;
  // Allocations ask for memory 0.
  description.memory = memories.empty() ? properties.maxMemAllocSize : memories[0].totalSize;
  if (description.is_gpu && (properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0)
    MarkIntegrated(description);
  description.target.compute_units =
      static_cast<int>(std::max(1U, properties.numSlices * properties.numSubslicesPerSlice));
  description.target.max_group_size =
      static_cast<int>(std::min({compute.maxTotalGroupSize, compute.maxGroupSizeX, 1024U}));
  description.target.group_memory = compute.maxSharedLocalMemory;
  const auto caches =
      LevelZeroDriver::List(ze_device_cache_properties_t{ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES},
                            ze.zeDeviceGetCacheProperties, device);
  if (!caches.empty() && caches.back().cacheSize != 0) {
    description.target.cache_bytes = static_cast<std::int64_t>(caches.back().cacheSize);
  }
  ReadModuleProperties(ze, driver, device, result);
  // Intel's driver lists no extension for its shuffles and ballots, so only the self-test can tell.
  for (const std::uint32_t size :
       std::span(compute.subGroupSizes)
           .first(std::min<std::size_t>(compute.numSubGroupSizes, ZE_SUBGROUPSIZE_COUNT)))
    OfferSubGroupSize(description.target, size);
  if (description.target.version >= 13)
    codegen::spirv::AddFeature(description.target, codegen::spirv::kBallot);
  result.queue_group = FindQueueGroup(ze, device);
  return result;
}

}  // namespace pbricks::runtime
