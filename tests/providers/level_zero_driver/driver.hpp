// A Level Zero driver that forwards to the first OpenCL device that takes SPIR-V. The real loader
// and validation layer sit above it. It has only what the provider calls, and is stricter than a
// real driver: it refuses what would be a race or undefined there.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <level_zero/ze_ddi.h>

namespace pbricks::test {

/// Null if there is none.
cl_device_id OpenClDevice();

template <class T>
T DeviceValue(cl_device_info key) {
  T value{};
  clGetDeviceInfo(OpenClDevice(), key, sizeof value, &value, nullptr);
  return value;
}

inline ze_result_t Translate(cl_int status) {
  switch (status) {
    case CL_SUCCESS: return ZE_RESULT_SUCCESS;
    case CL_BUILD_PROGRAM_FAILURE: return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    case CL_INVALID_ARG_INDEX: return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    case CL_INVALID_ARG_SIZE: return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    default: return ZE_RESULT_ERROR_UNKNOWN;
  }
}

}  // namespace pbricks::test

/// Defines the function through which the loader asks for one table of functions.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define PBRICKS_TABLE(name, type)                                         \
  static void Fill(type& table);                                          \
  ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t, type* table) { \
    Fill(*table);                                                         \
    return ZE_RESULT_SUCCESS;                                             \
  }                                                                       \
  static void Fill(type& table)
// NOLINTEND(bugprone-macro-parentheses)
