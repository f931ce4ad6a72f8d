// A stand-in for the HIP runtime, built against its real header. Memory works, and a launch is
// checked against the code object's metadata, but no kernel runs. HIP_DOUBLE_VERSION is the major
// version that it claims, 7 by default.
#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <stdexcept>

#include "runtime/providers/hip/properties.hpp"
#include "tests/providers/hip_double/code_object.hpp"

// From HIP 6 on, the header keeps the layout that the provider uses under another name.
#ifdef hipGetDeviceProperties
#include <hip/hip_deprecated.h>
#undef hipGetDeviceProperties
using Properties = hipDeviceProp_tR0000;
#else
using Properties = hipDeviceProp_t;
#endif
static_assert(sizeof(pbricks::runtime::HipProperties) >= sizeof(Properties));

struct ihipStream_t {  // NOLINT(readability-identifier-naming)
  int device;
};

struct ihipModule_t {  // NOLINT(readability-identifier-naming)
  int device;
  pbricks::test::CodeObject object;
};

namespace {

struct Gpu {
  const char* architecture;
  int wave_size;
};
constexpr std::array<Gpu, 4> kGpus{
    {{"gfx90a:sramecc+:xnack-", 64}, {"gfx942:sramecc+:xnack+", 64}, {"gfx1100", 32}, {"gfx1030", 64}}};
constexpr std::size_t kMemory = std::size_t{1} << 30;
constexpr std::size_t kGroupMemory = 64 << 10;
constexpr int kHost = -1;

struct Allocation {
  std::size_t size;
  int device;
};

thread_local int current = 0;
std::mutex mutex;
std::map<char*, Allocation, std::greater<>> allocations;

int MajorVersion() {
  const char* version = std::getenv("HIP_DOUBLE_VERSION");
  return version != nullptr ? version[0] - '0' : 7;
}

void Require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

template <class Body>
hipError_t Checked(const Body& body, hipError_t error = hipErrorInvalidValue) {
  try {
    body();
    return hipSuccess;
  } catch (const std::exception& reason) {
    std::fprintf(stderr, "HIP double: %s\n", reason.what());
    return error;
  }
}

template <class T, class Value>
hipError_t Give(T* result, Value value) {
  *result = value;
  return hipSuccess;
}

hipError_t Allocate(void** address, std::size_t bytes, int device) {
  if (bytes > kMemory) return hipErrorOutOfMemory;
  const std::lock_guard lock(mutex);
  return Give(address, allocations.emplace(new char[bytes], Allocation{bytes, device}).first->first);
}

std::pair<char*, Allocation> Find(void* address, std::size_t bytes = 1) {
  const std::lock_guard lock(mutex);
  const auto found = allocations.lower_bound(static_cast<char*>(address));
  Require(
      found != allocations.end() && static_cast<char*>(address) + bytes <= found->first + found->second.size,
      "the bytes lie in no allocation");
  return *found;
}

hipError_t Free(void* address, int device) {
  return Checked([&] {
    const auto [start, allocation] = Find(address);
    Require(start == address && allocation.device == device, "the wrong call frees this memory");
    const std::lock_guard lock(mutex);
    allocations.erase(start);
    delete[] start;
  });
}

void* OnDevice(void* address, std::size_t bytes, hipStream_t stream) {
  Require(stream->device == current && Find(address, bytes).second.device == current,
          "another device is current");
  return address;
}

template <class Word>
hipError_t Fill(void* to, Word value, std::size_t count, hipStream_t stream) {
  return Checked(
      [&] { std::fill_n(static_cast<Word*>(OnDevice(to, count * sizeof value, stream)), count, value); });
}

void CheckArguments(const pbricks::test::CodeObject& object, void** extra) {
  Require(extra == nullptr || (extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
                               extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END),
          "the tags of `extra` are wrong");
  const std::size_t given = extra != nullptr ? *static_cast<std::size_t*>(extra[3]) : 0;
  Require(given <= 4096, "the arguments do not fit");
  Require(given == 8 * object.arguments.size(), std::to_string(given) + " bytes are given for " +
                                                    std::to_string(object.arguments.size()) + " arguments");
  for (std::size_t index = 0; index < object.arguments.size(); ++index) {
    Require(object.arguments[index].offset == 8 * index && object.arguments[index].size == 8,
            "argument " + std::to_string(index) + " is not where the launch puts it");
  }
}

}  // namespace

hipError_t hipInit(unsigned flags) { return flags == 0 ? hipSuccess : hipErrorInvalidValue; }
const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipError";
}
hipError_t hipRuntimeGetVersion(int* version) { return Give(version, MajorVersion() * 10'000'000 + 200'001); }
hipError_t hipGetDeviceCount(int* count) { return Give(count, kGpus.size()); }
hipError_t hipGetDevice(int* device) { return Give(device, current); }
hipError_t hipSetDevice(int device) { return Give(&current, device); }

extern "C" __attribute__((visibility("default"))) hipError_t hipGetDeviceProperties(Properties* properties,
                                                                                    int device) {
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "HIP double %d", device);
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", kGpus.at(device).architecture);
  properties->totalGlobalMem = kMemory;
  properties->sharedMemPerBlock = kGroupMemory;
  properties->warpSize = kGpus.at(device).wave_size;
  properties->maxThreadsPerBlock = 1024;
  properties->multiProcessorCount = 104;
  properties->l2CacheSize = 8 << 20;
  properties->pciDomainID = 1;
  properties->pciBusID = 0xc0 + device;
  properties->pciDeviceID = 3;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  return attribute == hipDeviceAttributeIntegrated ? Give(value, device == 3) : hipErrorInvalidValue;
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) { return Give(free, *total = kMemory); }
hipError_t hipMalloc(void** address, size_t bytes) { return Allocate(address, bytes, current); }
hipError_t hipHostMalloc(void** address, size_t bytes, unsigned flags) {
  return flags == hipHostMallocPortable ? Allocate(address, bytes, kHost) : hipErrorInvalidValue;
}
hipError_t hipFree(void* address) { return Free(address, current); }
hipError_t hipHostFree(void* address) { return Free(address, kHost); }

hipError_t hipPointerGetAttribute(void* value, hipPointer_attribute attribute, hipDeviceptr_t address) {
  if (attribute != HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return hipErrorNotSupported;
  return Checked([&] { *static_cast<int*>(value) = Find(address).second.device; });
}
hipError_t hipMemGetAddressRange(hipDeviceptr_t* start, size_t* size, hipDeviceptr_t address) {
  return Checked([&] {
    *start = Find(address).first;
    *size = Find(address).second.size;
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned /*flags*/) {
  return Give(stream, new ihipStream_t{current});
}
hipError_t hipStreamSynchronize(hipStream_t /*stream*/) { return hipSuccess; }
hipError_t hipStreamDestroy(hipStream_t stream) {
  delete stream;
  return hipSuccess;
}

// HIP 7 made the source const.
template <class>
struct SecondParameter;
template <class Source>
struct SecondParameter<hipError_t(hipDeviceptr_t, Source, size_t, hipStream_t)> {
  using Type = Source;
};
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, SecondParameter<decltype(hipMemcpyHtoDAsync)>::Type from,
                              size_t bytes, hipStream_t stream) {
  return Checked([&] { std::memcpy(OnDevice(to, bytes, stream), from, bytes); });
}
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  return Checked([&] { std::memcpy(to, OnDevice(from, bytes, stream), bytes); });
}
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  return Checked([&] { std::memcpy(OnDevice(to, bytes, stream), OnDevice(from, bytes, stream), bytes); });
}
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count, hipStream_t stream) {
  return Fill(to, value, count, stream);
}
hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count, hipStream_t stream) {
  return Fill(to, value, count, stream);
}
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  return Fill(to, value, count, stream);
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  const auto load = [&] {
    const pbricks::test::CodeObject object(image);
    const Gpu& gpu = kGpus.at(current);
    Require(object.version == 4 || (object.version == 5 && MajorVersion() > 5),
            "this runtime cannot read that version");
    Require(object.target == std::string("amdgcn-amd-amdhsa--") + gpu.architecture,
            object.target + " is another GPU");
    Require(static_cast<int>(object.wave_size) == gpu.wave_size, "the wave size is wrong");
    Require(object.group_memory <= kGroupMemory, "the kernel needs too much group memory");
    *module = new ihipModule_t{current, object};
  };
  return Checked(load, hipErrorInvalidImage);
}
hipError_t hipModuleUnload(hipModule_t module) {
  delete module;
  return hipSuccess;
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return module->object.kernel == name ? Give(function, reinterpret_cast<hipFunction_t>(module))
                                       : hipErrorNotFound;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                                 hipStream_t stream, void** parameters, void** extra) {
  return Checked([&] {
    const ihipModule_t& module = *reinterpret_cast<hipModule_t>(function);
    Require(module.device == current && stream->device == current, "another device is current");
    Require(grid_x > 0 && grid_y > 0 && grid_z > 0 && std::size_t{grid_x} * block_x <= UINT32_MAX,
            "the grid is out of range");
    Require(
        block_x > 0 && block_x <= module.object.max_group_size && block_y == 1 && block_z == 1 && shared == 0,
        "the block is not what the kernel was compiled for");
    Require(parameters == nullptr, "HIP 5 takes arguments through `extra` only");
    CheckArguments(module.object, extra);
  });
}
