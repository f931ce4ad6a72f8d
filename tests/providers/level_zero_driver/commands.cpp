// The driver's memory, modules and command lists. Device memory is OpenCL's shared virtual memory.
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "tests/providers/level_zero_driver/driver.hpp"

namespace pbricks::test {
namespace {

struct Context {
  cl_context context;
  std::mutex mutex;
  std::set<const void*> allocations;

  bool Holds(const void* address) {
    const std::lock_guard lock(mutex);
    return allocations.contains(address);
  }
};

struct Module {
  Context* context;
  cl_program program;
};

struct Kernel {
  Context* context;
  cl_kernel kernel;
  std::size_t group_size = 0;
};

struct Event {
  cl_event signal = nullptr;
};

struct List {
  cl_command_queue queue;
  bool unordered = false;  ///< No barrier follows the last command.
};

template <class T>
T& As(void* handle) {
  return *static_cast<T*>(handle);
}

template <class T, class Handle>
ze_result_t Give(Handle* handle, T* object) {
  *handle = reinterpret_cast<Handle>(object);
  return ZE_RESULT_SUCCESS;
}

template <class T>
ze_result_t Destroy(void* handle, cl_int status = CL_SUCCESS) {
  delete static_cast<T*>(handle);
  return Translate(status);
}

ze_result_t Allocate(ze_context_handle_t handle, std::size_t bytes, void** address) {
  auto& context = As<Context>(handle);
  if (bytes > DeviceValue<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  *address = clSVMAlloc(context.context, CL_MEM_READ_WRITE, bytes, 0);
  if (*address == nullptr) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  const std::lock_guard lock(context.mutex);
  context.allocations.insert(*address);
  return ZE_RESULT_SUCCESS;
}

ze_result_t Free(ze_context_handle_t handle, void* address) {
  auto& context = As<Context>(handle);
  const std::lock_guard lock(context.mutex);
  if (context.allocations.erase(address) == 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  clSVMFree(context.context, address);
  return ZE_RESULT_SUCCESS;
}

ze_result_t CreateModule(ze_context_handle_t context, ze_device_handle_t /*device*/,
                         const ze_module_desc_t* source, ze_module_handle_t* module,
                         ze_module_build_log_handle_t* log) {
  cl_int status = CL_SUCCESS;
  cl_program program =
      clCreateProgramWithIL(As<Context>(context).context, source->pInputModule, source->inputSize, &status);
  if (status != CL_SUCCESS) return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  const bool exact = std::strstr(source->pBuildFlags, "-ze-fp32-correctly-rounded-divide-sqrt") != nullptr;
  status = clBuildProgram(program, 0, nullptr, exact ? "-cl-fp32-correctly-rounded-divide-sqrt" : "", nullptr,
                          nullptr);
  std::string text(1 << 16, '\0');
  clGetProgramBuildInfo(program, OpenClDevice(), CL_PROGRAM_BUILD_LOG, text.size() - 1, text.data(), nullptr);
  if (log != nullptr) Give(log, new std::string(text.substr(0, text.find('\0'))));
  if (status == CL_SUCCESS) return Give(module, new Module{&As<Context>(context), program});
  clReleaseProgram(program);
  return Translate(status);
}

ze_result_t SetArgument(ze_kernel_handle_t handle, std::uint32_t index, std::size_t size, const void* value) {
  const auto& kernel = As<Kernel>(handle);
  // OpenCL has a separate call for pointers, and they are told from numbers by their values.
  const void* address = nullptr;
  if (value != nullptr && size == sizeof address) std::memcpy(static_cast<void*>(&address), value, size);
  if (value == nullptr || kernel.context->Holds(address))
    return Translate(clSetKernelArgSVMPointer(kernel.kernel, index, address));
  return Translate(clSetKernelArg(kernel.kernel, index, size, value));
}

template <class Call, class... Arguments>
ze_result_t Append(ze_command_list_handle_t handle, Call* call, Arguments... arguments) {
  auto& list = As<List>(handle);
  if (std::exchange(list.unordered, true)) return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
  return Translate(call(list.queue, arguments..., 0, nullptr, nullptr));
}

ze_result_t AppendBarrier(ze_command_list_handle_t handle, ze_event_handle_t event, std::uint32_t /*count*/,
                          ze_event_handle_t* /*waits*/) {
  auto& list = As<List>(handle);
  list.unordered = false;
  if (event == nullptr) return ZE_RESULT_SUCCESS;
  if (As<Event>(event).signal != nullptr)
    return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;  // Not reset.
  return Translate(clEnqueueMarkerWithWaitList(list.queue, 0, nullptr, &As<Event>(event).signal));
}

ze_result_t ResetEvent(ze_event_handle_t event) {
  cl_event signal = std::exchange(As<Event>(event).signal, nullptr);
  return Translate(signal != nullptr ? clReleaseEvent(signal) : CL_SUCCESS);
}

}  // namespace
}  // namespace pbricks::test

using namespace pbricks::test;

PBRICKS_TABLE(Context, ze_context_dditable_t) {
  table.pfnCreate = [](auto, auto, auto handle) {
    cl_device_id device = OpenClDevice();
    return Give(handle, new Context{clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr)});
  };
  table.pfnDestroy = [](auto handle) {
    return Destroy<Context>(handle, clReleaseContext(As<Context>(handle).context));
  };
  table.pfnMakeMemoryResident = [](auto handle, auto, auto address, auto) {
    return As<Context>(handle).Holds(address) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  };
}

PBRICKS_TABLE(Mem, ze_mem_dditable_t) {
  table.pfnAllocDevice = [](auto context, auto, auto bytes, auto, auto, auto address) {
    return Allocate(context, bytes, address);
  };
  table.pfnAllocHost = [](auto context, auto, auto bytes, auto, auto address) {
    return Allocate(context, bytes, address);
  };
  table.pfnFree = Free;
}

PBRICKS_TABLE(Module, ze_module_dditable_t) {
  table.pfnCreate = CreateModule;
  table.pfnDestroy = [](auto handle) {
    return Destroy<Module>(handle, clReleaseProgram(As<Module>(handle).program));
  };
}

PBRICKS_TABLE(ModuleBuildLog, ze_module_build_log_dditable_t) {
  table.pfnDestroy = [](auto handle) { return Destroy<std::string>(handle); };
  table.pfnGetString = [](auto handle, auto size, auto text) {
    const auto& log = As<std::string>(handle);
    *size = log.size() + 1;
    if (text != nullptr) std::memcpy(text, log.c_str(), *size);
    return ZE_RESULT_SUCCESS;
  };
}

PBRICKS_TABLE(Kernel, ze_kernel_dditable_t) {
  table.pfnCreate = [](auto handle, auto source, auto made) {
    const auto& module = As<Module>(handle);
    cl_kernel kernel = clCreateKernel(module.program, source->pKernelName, nullptr);
    return kernel != nullptr ? Give(made, new Kernel{module.context, kernel})
                             : ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  };
  table.pfnDestroy = [](auto handle) {
    return Destroy<Kernel>(handle, clReleaseKernel(As<Kernel>(handle).kernel));
  };
  table.pfnSetGroupSize = [](auto handle, auto x, auto y, auto z) {
    As<Kernel>(handle).group_size = x;
    return y == 1 && z == 1 ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
  };
  table.pfnSetIndirectAccess = [](auto, auto) { return ZE_RESULT_SUCCESS; };
  table.pfnSetArgumentValue = SetArgument;
}

PBRICKS_TABLE(EventPool, ze_event_pool_dditable_t) {
  table.pfnCreate = [](auto, auto pool, auto, auto, auto handle) {
    return Give(handle, new ze_event_pool_desc_t(*pool));
  };
  table.pfnDestroy = [](auto handle) { return Destroy<ze_event_pool_desc_t>(handle); };
}

PBRICKS_TABLE(Event, ze_event_dditable_t) {
  table.pfnCreate = [](auto handle, auto event, auto made) {
    const auto& pool = As<ze_event_pool_desc_t>(handle);
    const bool valid = event->index < pool.count && (pool.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0;
    return valid ? Give(made, new Event) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  };
  table.pfnDestroy = [](auto handle) {
    ResetEvent(handle);
    return Destroy<Event>(handle);
  };
  table.pfnHostSynchronize = [](auto handle, auto) {
    return Translate(clWaitForEvents(1, &As<Event>(handle).signal));
  };
  table.pfnHostReset = ResetEvent;
}

PBRICKS_TABLE(CommandList, ze_command_list_dditable_t) {
  table.pfnCreateImmediate = [](auto context, auto, auto, auto handle) {
    return Give(handle, new List{clCreateCommandQueueWithProperties(As<Context>(context).context,
                                                                    OpenClDevice(), nullptr, nullptr)});
  };
  table.pfnDestroy = [](auto handle) {
    return Destroy<List>(handle, clReleaseCommandQueue(As<List>(handle).queue));
  };
  table.pfnAppendBarrier = AppendBarrier;
  table.pfnAppendMemoryCopy = [](auto list, auto to, auto from, auto bytes, auto, auto, auto) {
    return Append(list, clEnqueueSVMMemcpy, CL_FALSE, to, from, bytes);
  };
  table.pfnAppendMemoryFill = [](auto list, auto to, auto pattern, auto pattern_bytes, auto bytes, auto, auto,
                                 auto) {
    if (pattern_bytes != 1) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;  // Intel's driver would leak.
    return Append(list, clEnqueueSVMMemFill, to, pattern, pattern_bytes, bytes);
  };
  table.pfnAppendLaunchKernel = [](auto list, auto handle, auto groups, auto, auto, auto) {
    const Kernel& kernel = As<Kernel>(handle);
    const std::size_t local[] = {kernel.group_size, 1, 1};
    const std::size_t global[] = {kernel.group_size * groups->groupCountX, groups->groupCountY,
                                  groups->groupCountZ};
    return Append(list, clEnqueueNDRangeKernel, kernel.kernel, 3, nullptr, +global, +local);
  };
}
