#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include "runtime/providers/driver.hpp"
#include "runtime/providers/spirv_module.hpp"

namespace pbricks::runtime {

class OpenClDriver final : public Driver {
 public:
  OpenClDriver() : Driver({"libOpenCL.so.1"}) {}

  /// Reads one property through clGetDeviceInfo or the like.
  template <class T, class Call, class... Keys>
  static T Value(const Call& call, Keys... keys) {
    T value{};
    call(keys..., sizeof value, &value, nullptr);
    return value;
  }

  /// The same for text. Empty if the driver does not know the property.
  template <class Call, class... Keys>
  static std::string Text(const Call& call, Keys... keys) {
    std::size_t size = 0;
    if (call.Try(keys..., std::size_t{0}, nullptr, &size) != CL_SUCCESS || size == 0) return "";
    std::string text(size, '\0');
    call(keys..., size, text.data(), nullptr);
    return text.substr(0, text.find('\0'));
  }

  PBRICKS_DRIVER_CALL(clGetPlatformIDs);
  PBRICKS_DRIVER_CALL(clGetDeviceIDs);
  PBRICKS_DRIVER_CALL(clGetDeviceInfo);
  PBRICKS_DRIVER_CALL(clCreateContext);
  PBRICKS_DRIVER_CALL(clReleaseContext);
  PBRICKS_DRIVER_CALL(clCreateCommandQueue);
  PBRICKS_DRIVER_CALL(clReleaseCommandQueue);
  PBRICKS_DRIVER_CALL(clCreateBuffer);
  PBRICKS_DRIVER_CALL(clReleaseMemObject);
  PBRICKS_DRIVER_CALL(clSVMAlloc);
  PBRICKS_DRIVER_CALL(clSVMFree);
  PBRICKS_DRIVER_CALL(clGetExtensionFunctionAddressForPlatform);
  PBRICKS_DRIVER_CALL(clCreateProgramWithIL);
  PBRICKS_DRIVER_CALL(clBuildProgram);
  PBRICKS_DRIVER_CALL(clGetProgramBuildInfo);
  PBRICKS_DRIVER_CALL(clReleaseProgram);
  PBRICKS_DRIVER_CALL(clCreateKernel);
  PBRICKS_DRIVER_CALL(clGetKernelWorkGroupInfo);
  PBRICKS_DRIVER_CALL(clSetKernelArg);
  PBRICKS_DRIVER_CALL(clSetKernelExecInfo);
  PBRICKS_DRIVER_CALL(clReleaseKernel);
  PBRICKS_DRIVER_CALL(clEnqueueWriteBuffer);
  PBRICKS_DRIVER_CALL(clEnqueueReadBuffer);
  PBRICKS_DRIVER_CALL(clEnqueueCopyBuffer);
  PBRICKS_DRIVER_CALL(clEnqueueFillBuffer);
  PBRICKS_DRIVER_CALL(clEnqueueMapBuffer);
  PBRICKS_DRIVER_CALL(clEnqueueUnmapMemObject);
  PBRICKS_DRIVER_CALL(clEnqueueMigrateMemObjects);
  PBRICKS_DRIVER_CALL(clEnqueueNDRangeKernel);
  PBRICKS_DRIVER_CALL(clWaitForEvents);
  PBRICKS_DRIVER_CALL(clReleaseEvent);
  PBRICKS_DRIVER_CALL(clFlush);
  PBRICKS_DRIVER_CALL(clFinish);

 protected:
  std::string Describe(int status) const override;
  bool IsOutOfMemory(int status) const override {
    return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
           status == CL_INVALID_BUFFER_SIZE;
  }
};

struct OpenClDescription {
  DeviceDescription device;
  bool has_subnormals = true;
  bool divides_exactly = true;  ///< If it is asked to, and takes roots so too. Both are of floats.
  bool is_pocl = false;
  bool takes_spirv_by_extension = false;  ///< Before OpenCL 2.1.
  bool has_addresses = false;             ///< Shared virtual memory, which a table of arguments needs.
};

/// Throws DriverError for a device that cannot run our kernels.
OpenClDescription DescribeOpenClDevice(const OpenClDriver& cl, cl_device_id device);

}  // namespace pbricks::runtime
