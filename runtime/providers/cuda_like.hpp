#pragma once

#include <cstdint>
#include <utility>

#include "runtime/providers/driver.hpp"

namespace pbricks::runtime {

/// What CUDA's driver API and HIP have in common. Handles and device addresses are pointers in both.
class CudaLikeDriver : public Driver {
 public:
  enum class Vendor : bool { kCuda, kHip };
  /// What makes a device current for a thread: a context, or an ordinal.
  using Selector = std::intptr_t;

  CudaLikeDriver(Vendor vendor, std::initializer_list<const char*> files) : Driver(files), vendor(vendor) {}

  virtual DeviceDescription DescribeDevice(int ordinal) const = 0;
  /// Starts the device, in the context that the vendor's other libraries use too.
  virtual Selector Start(int ordinal) const = 0;
  /// Returns what was current before.
  virtual Selector Select(Selector selector) const = 0;
  virtual void* LoadModule(const std::string& code) const = 0;
  /// The start and size of the allocation that holds `pointer`.
  virtual std::pair<void*, std::size_t> FindAllocation(void* pointer) const = 0;

  const Vendor vendor;
  DriverCall<int(unsigned)> init{*this, Name("cuInit", "hipInit")};
  DriverCall<int(int*)> count_devices{*this, Name("cuDeviceGetCount", "hipGetDeviceCount")};
  DriverCall<int(std::size_t*, std::size_t*)> memory_info{*this, Name("cuMemGetInfo_v2", "hipMemGetInfo")};
  DriverCall<int(void**, std::size_t)> allocate{*this, Name("cuMemAlloc_v2", "hipMalloc")};
  DriverCall<int(void*)> free{*this, Name("cuMemFree_v2", "hipFree")};
  DriverCall<int(void**, std::size_t, unsigned)> allocate_pinned{*this,
                                                                 Name("cuMemHostAlloc", "hipHostMalloc")};
  DriverCall<int(void*)> free_pinned{*this, Name("cuMemFreeHost", "hipHostFree")};
  DriverCall<int(void*, int, void*)> pointer_attribute{
      *this, Name("cuPointerGetAttribute", "hipPointerGetAttribute")};
  DriverCall<int(void**, void*, const char*)> find_function{
      *this, Name("cuModuleGetFunction", "hipModuleGetFunction")};
  DriverCall<int(void*)> unload{*this, Name("cuModuleUnload", "hipModuleUnload")};
  DriverCall<int(void**, unsigned)> create_stream{*this, Name("cuStreamCreate", "hipStreamCreateWithFlags")};
  DriverCall<int(void*)> destroy_stream{*this, Name("cuStreamDestroy_v2", "hipStreamDestroy")};
  DriverCall<int(void*)> synchronize{*this, Name("cuStreamSynchronize", "hipStreamSynchronize")};

  using CopyCall = DriverCall<int(void*, const void*, std::size_t, void*)>;
  CopyCall upload{*this, Name("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync")};
  CopyCall download{*this, Name("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync")};
  CopyCall copy{*this, Name("cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync")};

  template <class Word>
  using FillCall = DriverCall<int(void*, Word, std::size_t, void*)>;
  FillCall<std::uint8_t> fill8{*this, Name("cuMemsetD8Async", "hipMemsetD8Async")};
  FillCall<std::uint16_t> fill16{*this, Name("cuMemsetD16Async", "hipMemsetD16Async")};
  FillCall<std::uint32_t> fill32{*this, Name("cuMemsetD32Async", "hipMemsetD32Async")};

  DriverCall<int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
                 void**)>
      launch{*this, Name("cuLaunchKernel", "hipModuleLaunchKernel")};

 protected:
  bool IsOutOfMemory(int status) const override { return status == 2; }

 private:
  const char* Name(const char* cuda, const char* hip) const { return vendor == Vendor::kCuda ? cuda : hip; }
};

/// Adds the driver's devices, but for those whose DescribeDevice throws.
void ListCudaLikeDevices(const CudaLikeDriver& driver, Discovery& discovery);

}  // namespace pbricks::runtime
