#pragma once

#include <level_zero/ze_api.h>

#include "runtime/providers/driver.hpp"
#include "runtime/providers/spirv_module.hpp"

namespace pbricks::runtime {

class LevelZeroDriver final : public Driver {
 public:
  LevelZeroDriver() : Driver({"libze_loader.so.1"}) {}

  /// Reads a list through zeDriverGet or the like. Its entries start as `blank`.
  template <class T, class Call, class... Keys>
  static std::vector<T> List(const T& blank, const Call& call, Keys... keys) {
    std::uint32_t count = 0;
    call(keys..., &count, nullptr);
    std::vector<T> list(count, blank);
    if (count != 0) call(keys..., &count, list.data());
    list.resize(count);
    return list;
  }

  PBRICKS_DRIVER_CALL(zeInit);
  PBRICKS_DRIVER_CALL(zeDriverGet);
  PBRICKS_DRIVER_CALL(zeDriverGetProperties);
  PBRICKS_DRIVER_CALL(zeDriverGetExtensionProperties);
  PBRICKS_DRIVER_CALL(zeDeviceGet);
  PBRICKS_DRIVER_CALL(zeDeviceGetProperties);
  PBRICKS_DRIVER_CALL(zeDeviceGetComputeProperties);
  PBRICKS_DRIVER_CALL(zeDeviceGetModuleProperties);
  PBRICKS_DRIVER_CALL(zeDeviceGetMemoryProperties);
  PBRICKS_DRIVER_CALL(zeDeviceGetCacheProperties);
  PBRICKS_DRIVER_CALL(zeDeviceGetCommandQueueGroupProperties);
  PBRICKS_DRIVER_CALL(zeDevicePciGetPropertiesExt, Need::kOptional);
  PBRICKS_DRIVER_CALL(zeContextCreate);
  PBRICKS_DRIVER_CALL(zeContextDestroy);
  PBRICKS_DRIVER_CALL(zeContextMakeMemoryResident);
  PBRICKS_DRIVER_CALL(zeMemAllocDevice);
  PBRICKS_DRIVER_CALL(zeMemAllocHost);
  PBRICKS_DRIVER_CALL(zeMemFree);
  PBRICKS_DRIVER_CALL(zeModuleCreate);
  PBRICKS_DRIVER_CALL(zeModuleDestroy);
  PBRICKS_DRIVER_CALL(zeModuleBuildLogGetString);
  PBRICKS_DRIVER_CALL(zeModuleBuildLogDestroy);
  PBRICKS_DRIVER_CALL(zeKernelCreate);
  PBRICKS_DRIVER_CALL(zeKernelDestroy);
  PBRICKS_DRIVER_CALL(zeKernelSetGroupSize);
  PBRICKS_DRIVER_CALL(zeKernelSetIndirectAccess);
  PBRICKS_DRIVER_CALL(zeKernelSetArgumentValue);
  PBRICKS_DRIVER_CALL(zeEventPoolCreate);
  PBRICKS_DRIVER_CALL(zeEventPoolDestroy);
  PBRICKS_DRIVER_CALL(zeEventCreate);
  PBRICKS_DRIVER_CALL(zeEventDestroy);
  PBRICKS_DRIVER_CALL(zeEventHostSynchronize);
  PBRICKS_DRIVER_CALL(zeEventHostReset);
  PBRICKS_DRIVER_CALL(zeCommandListCreateImmediate);
  PBRICKS_DRIVER_CALL(zeCommandListDestroy);
  PBRICKS_DRIVER_CALL(zeCommandListAppendBarrier);
  PBRICKS_DRIVER_CALL(zeCommandListAppendMemoryCopy);
  PBRICKS_DRIVER_CALL(zeCommandListAppendMemoryFill);
  PBRICKS_DRIVER_CALL(zeCommandListAppendLaunchKernel);

 protected:
  std::string Describe(int status) const override;
  bool IsOutOfMemory(int status) const override {
    return status == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || status == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY ||
           status == ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  }
};

struct LevelZeroDescription {
  DeviceDescription device;
  bool has_subnormals = true;
  std::uint32_t queue_group = 0;  ///< One that both computes and copies.
};

/// Throws DriverError for a device that cannot run our kernels.
LevelZeroDescription DescribeLevelZeroDevice(const LevelZeroDriver& ze, ze_driver_handle_t driver,
                                             ze_device_handle_t device);

}  // namespace pbricks::runtime
