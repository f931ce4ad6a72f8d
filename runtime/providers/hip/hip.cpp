#include "runtime/providers/hip/hip.hpp"

#include "codegen/amdgcn_target.hpp"
#include "runtime/providers/cuda_like.hpp"
#include "runtime/providers/hip/properties.hpp"

namespace pbricks::runtime {
namespace {

// It has the same value in HIP 5 to 7.
constexpr int kIntegratedAttribute = 16;

class HipDriver final : public CudaLikeDriver {
 public:
  HipDriver()
      : CudaLikeDriver(Vendor::kHip, {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                      "libamdhip64.so", "/opt/rocm/lib/libamdhip64.so"}) {}

  DeviceDescription DescribeDevice(int ordinal) const override {
    int version = 0;
    get_version_(&version);
    const int major = version / 10'000'000;
    if (major < 5) throw DriverError("the runtime is older than HIP 5");
    HipProperties properties{};
    get_properties_(&properties, ordinal);
    properties.name.back() = properties.architecture.back() = '\0';

    DeviceDescription description;
    description.name = properties.name[0] != '\0' ? properties.name.data() : properties.architecture.data();
    description.identity = PciAddress(properties.pci_domain, properties.pci_bus, properties.pci_device, 0);
    description.driver_version = "HIP " + std::to_string(major) + "." +
                                 std::to_string(version / 100'000 % 100) + "." +
                                 std::to_string(version % 100'000);
    description.memory = description.largest_allocation = properties.memory;
    int integrated = 0;
    get_attribute_(&integrated, kIntegratedAttribute, ordinal);
    if (integrated != 0) MarkIntegrated(description);
    codegen::Target& target = description.target;
    try {
      target = codegen::AmdgcnTarget(properties.architecture.data(), properties.wave_size);
    } catch (const codegen::Unsupported& error) {
      throw DriverError(error.what());
    }
    // Version 4 is the newest that every HIP 5 reads.
    target.version = major == 5 ? 4 : 5;
    if (properties.cache_bytes > 0) target.cache_bytes = properties.cache_bytes;
    target.compute_units = properties.compute_units;
    target.max_group_size = properties.max_group_size;
    target.group_memory = static_cast<std::int64_t>(properties.group_memory);
    return description;
  }

  Selector Start(int ordinal) const override { return ordinal; }

  // If either call fails, so does the next one, which reports it.
  Selector Select(Selector selector) const override {
    int before = 0;
    get_device_.Try(&before);
    if (before != selector) set_device_.Try(static_cast<int>(selector));
    return before;
  }

  void* LoadModule(const std::string& code) const override {
    void* module = nullptr;
    load_(&module, code.data());
    return module;
  }

  std::pair<void*, std::size_t> FindAllocation(void* pointer) const override {
    std::pair<void*, std::size_t> range;
    address_range_(&range.first, &range.second, pointer);
    return range;
  }

 protected:
  std::string Describe(int status) const override {
    const char* text = error_name_ != nullptr ? error_name_(status) : nullptr;
    return std::string(text != nullptr ? text : "unknown error") + " (" + std::to_string(status) + ")";
  }

 private:
  using ErrorName = const char*(int);
  ErrorName* error_name_ = reinterpret_cast<ErrorName*>(Find("hipGetErrorName"));
  DriverCall<int(int*)> get_version_{*this, "hipRuntimeGetVersion"};
  DriverCall<int(HipProperties*, int)> get_properties_{*this, "hipGetDeviceProperties"};
  DriverCall<int(int*, int, int)> get_attribute_{*this, "hipDeviceGetAttribute"};
  DriverCall<int(int*)> get_device_{*this, "hipGetDevice"};
  DriverCall<int(int)> set_device_{*this, "hipSetDevice"};
  DriverCall<int(void**, const void*)> load_{*this, "hipModuleLoadData"};
  DriverCall<int(void**, std::size_t*, void*)> address_range_{*this, "hipMemGetAddressRange"};
};

}  // namespace

Discovery DiscoverHip() {
  return Discover([](Discovery& discovery) {
    static const auto* const driver = new HipDriver();
    ListCudaLikeDevices(*driver, discovery);
  });
}

}  // namespace pbricks::runtime
