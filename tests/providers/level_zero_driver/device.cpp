// The driver's one device, and its properties.
#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "tests/providers/level_zero_driver/driver.hpp"

namespace pbricks::test {
namespace {

std::string DeviceText(cl_device_id device, cl_device_info key) {
  std::array<char, 8192> text{};
  clGetDeviceInfo(device, key, text.size() - 1, text.data(), nullptr);
  return text.data();
}

cl_device_id FindDevice() {
  std::array<cl_platform_id, 8> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  for (cl_platform_id platform : platforms) {
    cl_device_id device = nullptr;
    if (platform != nullptr &&
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS &&
        DeviceText(device, CL_DEVICE_IL_VERSION).starts_with("SPIR-V")) {
      return device;
    }
  }
  return nullptr;
}

bool Has(const char* extension) {
  return DeviceText(OpenClDevice(), CL_DEVICE_EXTENSIONS).find(extension) != std::string::npos;
}

/// Answers a query for a list that has one entry.
template <class T, class Write>
ze_result_t One(std::uint32_t* count, T* list, const Write& write) {
  if (*count != 0 && list != nullptr) write(*list);
  *count = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t ModuleProperties(ze_device_handle_t /*device*/, ze_device_module_properties_t* properties) {
  const std::string languages = DeviceText(OpenClDevice(), CL_DEVICE_IL_VERSION);
  for (unsigned minor = 0; minor <= 6; ++minor) {
    if (languages.find("SPIR-V_1." + std::to_string(minor)) == std::string::npos) continue;
    properties->spirvVersionSupported = ZE_MAKE_VERSION(1, minor);
  }
  properties->flags = (Has("cl_khr_fp64") ? ZE_DEVICE_MODULE_FLAG_FP64 : 0) |
                      (Has("cl_khr_fp16") ? ZE_DEVICE_MODULE_FLAG_FP16 : 0) |
                      (Has("cl_khr_int64_extended_atomics") ? ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS : 0);
  properties->maxArgumentsSize = DeviceValue<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE);
  properties->fp32flags = DeviceValue<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM;
  auto* atomics = static_cast<ze_float_atomic_ext_properties_t*>(properties->pNext);
  if (atomics != nullptr && Has("cl_ext_float_atomics")) {
    // Both APIs number these flags alike.
    atomics->fp32Flags = static_cast<std::uint32_t>(DeviceValue<cl_bitfield>(0x4231));
    atomics->fp64Flags = static_cast<std::uint32_t>(DeviceValue<cl_bitfield>(0x4232));
  }
  return ZE_RESULT_SUCCESS;
}

}  // namespace

cl_device_id OpenClDevice() {
  static cl_device_id device = FindDevice();
  return device;
}

}  // namespace pbricks::test

using namespace pbricks::test;

PBRICKS_TABLE(Global, ze_global_dditable_t) {
  table.pfnInit = [](ze_init_flags_t) {
    return OpenClDevice() != nullptr ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
  };
}

PBRICKS_TABLE(Driver, ze_driver_dditable_t) {
  table.pfnGet = [](auto count, auto list) {
    return One(count, list,
               [](auto& driver) { driver = reinterpret_cast<ze_driver_handle_t>(OpenClDevice()); });
  };
  table.pfnGetProperties = [](auto, auto properties) {
    properties->driverVersion = 1;
    return ZE_RESULT_SUCCESS;
  };
  table.pfnGetExtensionProperties = [](auto, auto count, auto list) {
    return One(count, list,
               [](auto& extension) { extension = {ZE_FLOAT_ATOMICS_EXT_NAME, ZE_MAKE_VERSION(1, 0)}; });
  };
}

PBRICKS_TABLE(Device, ze_device_dditable_t) {
  table.pfnGet = [](auto, auto count, auto list) {
    return One(count, list,
               [](auto& device) { device = reinterpret_cast<ze_device_handle_t>(OpenClDevice()); });
  };
  table.pfnGetProperties = [](auto, auto properties) {
    properties->type = ZE_DEVICE_TYPE_CPU;
    properties->maxMemAllocSize = DeviceValue<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    properties->numSlices = 1;
    properties->numSubslicesPerSlice = DeviceValue<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
    std::snprintf(properties->name, sizeof properties->name, "Level Zero test driver");
    return ZE_RESULT_SUCCESS;
  };
  table.pfnGetComputeProperties = [](auto, auto properties) {
    properties->maxTotalGroupSize = properties->maxGroupSizeX =
        DeviceValue<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE);
    properties->maxSharedLocalMemory = DeviceValue<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE);
    return ZE_RESULT_SUCCESS;
  };
  table.pfnGetModuleProperties = ModuleProperties;
  table.pfnGetMemoryProperties = [](auto, auto count, auto list) {
    return One(count, list,
               [](auto& memory) { memory.totalSize = DeviceValue<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE); });
  };
  table.pfnGetCacheProperties = [](auto, auto count, auto list) {
    return One(count, list,
               [](auto& cache) { cache.cacheSize = DeviceValue<cl_ulong>(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE); });
  };
  table.pfnGetCommandQueueGroupProperties = [](auto, auto count, auto list) {
    return One(count, list, [](auto& group) {
      group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
      group.maxMemoryFillPatternSize = 4;
      group.numQueues = 1;
    });
  };
}
