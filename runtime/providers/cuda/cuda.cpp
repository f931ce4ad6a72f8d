#include "runtime/providers/cuda/cuda.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "runtime/providers/cuda_like.hpp"

namespace pbricks::runtime {
namespace {

// The values of cuda.h, which users need not have.
enum class Attribute : std::uint8_t {
  kMaxThreadsPerBlock = 1,
  kMaxSharedMemoryPerBlock = 8,
  kWarpSize = 10,
  kMultiprocessors = 16,
  kIntegrated = 18,
  kPciBus = 33,
  kPciDevice = 34,
  kL2CacheSize = 38,
  kUnifiedAddressing = 41,
  kPciDomain = 50,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
};
constexpr int kJitErrorLog = 5;
constexpr int kJitErrorLogSize = 6;
constexpr int kPointerRangeStart = 11;
constexpr int kPointerRangeSize = 12;

class CudaDriver final : public CudaLikeDriver {
 public:
  CudaDriver() : CudaLikeDriver(Vendor::kCuda, {"libcuda.so.1"}) {}

  DeviceDescription DescribeDevice(int ordinal) const override {
    const int device = DeviceAt(ordinal);
    const auto get = [&](Attribute attribute) {
      int value = 0;
      get_attribute_(&value, static_cast<int>(attribute), device);
      return value;
    };
    std::array<char, 256> name{};
    get_name_(name.data(), static_cast<int>(name.size() - 1), device);
    int version = 0;
    get_version_(&version);

    DeviceDescription description;
    description.name = name.data();
    description.identity =
        PciAddress(get(Attribute::kPciDomain), get(Attribute::kPciBus), get(Attribute::kPciDevice), 0);
    description.driver_version =
        "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
    total_memory_(&description.memory, device);
    description.largest_allocation = description.memory;
    if (get(Attribute::kIntegrated) != 0) MarkIntegrated(description);
    codegen::Target& target = description.target;
    target =
        ChoosePtxTarget(10 * get(Attribute::kCapabilityMajor) + get(Attribute::kCapabilityMinor), version);
    target.cache_bytes = get(Attribute::kL2CacheSize);
    target.compute_units = get(Attribute::kMultiprocessors);
    target.sub_group_size = get(Attribute::kWarpSize);
    target.max_group_size = get(Attribute::kMaxThreadsPerBlock);
    target.group_memory = get(Attribute::kMaxSharedMemoryPerBlock);
    target.reaches_pinned_memory = get(Attribute::kUnifiedAddressing) != 0;
    return description;
  }

  Selector Start(int ordinal) const override {
    Selector context = 0;
    retain_primary_context_(&context, DeviceAt(ordinal));
    if (ordinal == 0) default_context_ = context;
    return context;
  }

  // If either call fails, so does the next one, which reports it.
  Selector Select(Selector selector) const override {
    Selector before = 0;
    get_context_.Try(&before);
    if (before != selector) set_context_.Try(selector);
    // The CUDA runtime gives a thread without a context this one too, so it may stay, which saves two calls a
    // launch.
    return before == 0 && selector == default_context_ ? selector : before;
  }

  void* LoadModule(const std::string& code) const override {
    std::array<char, 4096> log{};
    std::array<int, 2> options{kJitErrorLog, kJitErrorLogSize};
    std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
    void* module = nullptr;
    const int status = load_.Try(&module, code.c_str(), 2U, options.data(), values.data());
    load_.Check(status, log.data());
    return module;
  }

  std::pair<void*, std::size_t> FindAllocation(void* pointer) const override {
    std::pair<void*, std::size_t> range;
    pointer_attribute(static_cast<void*>(&range.first), kPointerRangeStart, pointer);
    pointer_attribute(&range.second, kPointerRangeSize, pointer);
    return range;
  }

 protected:
  std::string Describe(int status) const override {
    const char* text = nullptr;
    error_string_.Try(status, &text);
    return std::string(text != nullptr ? text : "unknown error") + " (" + std::to_string(status) + ")";
  }

 private:
  int DeviceAt(int ordinal) const {
    int device = 0;
    get_device_(&device, ordinal);
    return device;
  }

  DriverCall<int(int, const char**)> error_string_{*this, "cuGetErrorString"};
  DriverCall<int(int*)> get_version_{*this, "cuDriverGetVersion"};
  DriverCall<int(int*, int)> get_device_{*this, "cuDeviceGet"};
  DriverCall<int(char*, int, int)> get_name_{*this, "cuDeviceGetName"};
  DriverCall<int(int*, int, int)> get_attribute_{*this, "cuDeviceGetAttribute"};
  DriverCall<int(std::size_t*, int)> total_memory_{*this, "cuDeviceTotalMem_v2"};
  DriverCall<int(Selector*, int)> retain_primary_context_{*this, "cuDevicePrimaryCtxRetain"};
  DriverCall<int(Selector*)> get_context_{*this, "cuCtxGetCurrent"};
  DriverCall<int(Selector)> set_context_{*this, "cuCtxSetCurrent"};
  DriverCall<int(void**, const void*, unsigned, int*, void**)> load_{*this, "cuModuleLoadDataEx"};
  mutable std::atomic<Selector> default_context_ = 0;
};

/// The newest PTX that a driver reads, up to the newest that LLVM writes.
int NewestPtx(int driver) {
  const int major = driver / 1000;
  const int minor = driver % 1000 / 10;
  if (major >= 13) return 90;
  // CUDA 12.6 brought no new PTX.
  return 10 * (major - 4) + std::min(major == 12 && minor >= 6 ? minor - 1 : minor, 8);
}

}  // namespace

codegen::Target ChoosePtxTarget(int capability, int driver) {
  struct Architecture {
    int capability;
    int first_ptx;
  };
  // PTX for one of these runs on every later device.
  constexpr std::array<Architecture, 13> kKnown{{{120, 87},
                                                 {100, 86},
                                                 {90, 78},
                                                 {89, 78},
                                                 {86, 71},
                                                 {80, 70},
                                                 {75, 63},
                                                 {70, 60},
                                                 {61, 50},
                                                 {60, 50},
                                                 {53, 42},
                                                 {52, 41},
                                                 {50, 40}}};
  if (driver < 11000) throw DriverError("the driver is older than CUDA 11");
  codegen::Target target;
  target.isa = codegen::Isa::kPtx;
  target.version = NewestPtx(driver);
  const auto known = std::ranges::find_if(kKnown, [&](const Architecture& architecture) {
    return architecture.capability <= capability && architecture.first_ptx <= target.version;
  });
  if (known == kKnown.end()) throw DriverError("the GPU's compute capability is below 5.0");
  target.architecture = "sm_" + std::to_string(known->capability);
  return target;
}

Discovery DiscoverCuda() {
  return Discover([](Discovery& discovery) {
    static const auto* const driver = new CudaDriver();
    ListCudaLikeDevices(*driver, discovery);
  });
}

}  // namespace pbricks::runtime
