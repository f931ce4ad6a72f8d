#include "runtime/providers/vulkan/vulkan.hpp"

#include <algorithm>
#include <optional>

#include "codegen/shader/layout.hpp"
#include "runtime/providers/self_tests.hpp"
#include "runtime/providers/vulkan/arithmetic.hpp"
#include "runtime/providers/vulkan/queue.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

constexpr const char* kCopy = R"(
  kernel "copy"
  parameter $from input 16
  parameter $to output 16
  object @from stream $from align 16
  object @to stream $to align 16
  %index = index
  %first = mul %index, 16
  %second = add %first, 8
  %low:i64 = load @from align 16 %first
  %high:i64 = load @from %second
  store @to align 16 %first, %low
  store @to %second, %high
)";

class VulkanDevice final : public Device {
 public:
  VulkanDevice(const VulkanDriver& vk, VkPhysicalDevice physical) : vk_(vk), hardware_(vk, physical) {
    TestArithmetic(*this, hardware_.description);
    TestSubGroups(*this, hardware_.description);
  }

  const DeviceDescription& Description() const override { return hardware_.description; }
  std::size_t FreeMemory() override { return Start().memory.FreeBytes(); }

  std::unique_ptr<Buffer> Allocate(std::size_t bytes) override {
    return std::make_unique<VulkanBuffer>(Start().memory, bytes, VulkanBuffer::Place::kDevice);
  }
  std::unique_ptr<PinnedBuffer> AllocatePinned(std::size_t bytes) override {
    return std::make_unique<VulkanBuffer>(Start().memory, bytes, VulkanBuffer::Place::kHost);
  }
  std::unique_ptr<Buffer> Borrow(void* /*pointer*/, std::size_t /*bytes*/) override {
    throw DriverError("Vulkan memory belongs to its logical device, so only cuda and hip can borrow it");
  }

  std::unique_ptr<Module> Load(const codegen::Program& program, const std::string& code) override {
    auto module = std::make_unique<VulkanModule>(Start(), program, code);
    std::call_once(compiler_started_, Driver::GuardExit);
    const std::string constants = codegen::shader::PlaceConstants(program.kernel).bytes;
    if (constants.empty()) return module;
    module->constants = Allocate(constants.size());
    const std::unique_ptr<Queue> queue = CreateQueue();
    queue->Upload(*module->constants, 0, constants.data(), constants.size());
    queue->Wait();
    return module;
  }

  std::unique_ptr<Queue> CreateQueue() override {
    return MakeVulkanQueue(*this, Start(), [this]() -> const OwnKernel& { return Copier(); });
  }

 private:
  VulkanContext& Start() {
    const std::scoped_lock lock(mutex_);
    if (!context_) {
      const BlockedSignals blocked;
      context_.emplace(vk_, hardware_);
      Driver::GuardExit();
    }
    return *context_;
  }

  const OwnKernel& Copier() {
    const std::scoped_lock lock(copier_mutex_);
    if (!copier_) copier_.emplace(*this, Description().target, kCopy, codegen::Request{.aligned = true});
    return *copier_;
  }

  const VulkanDriver& vk_;
  VulkanHardware hardware_;
  std::mutex mutex_;
  std::once_flag compiler_started_;
  std::optional<VulkanContext> context_;
  std::mutex copier_mutex_;
  std::optional<OwnKernel> copier_;
};

const VulkanDriver& TheDriver() {
  static const auto* const vk = new VulkanDriver();
  return *vk;
}

std::vector<VkPhysicalDevice> PhysicalDevices(bool gpus) {
  const VulkanDriver& vk = TheDriver();
  auto devices = VulkanDriver::List<VkPhysicalDevice>(vk.vkEnumeratePhysicalDevices, vk.instance);
  std::erase_if(devices, [&](VkPhysicalDevice device) {
    VkPhysicalDeviceProperties properties{};
    vk.vkGetPhysicalDeviceProperties(device, &properties);
    return IsGpu(properties) != gpus;
  });
  return devices;
}

// Mesa installs a software device beside each GPU, and a launch on "vulkan" would be shared with it.
void ListDevices(Discovery& discovery) {
  for (VkPhysicalDevice physical : PhysicalDevices(VulkanHasGpu())) {
    try {
      auto device = std::make_unique<VulkanDevice>(TheDriver(), physical);
      // Two drivers may offer one GPU.
      const std::string& identity = device->Description().identity;
      const auto is_same = [&](const auto& other) { return other->Description().identity == identity; };
      if (identity.empty() || std::ranges::none_of(discovery.devices, is_same))
        discovery.devices.push_back(std::move(device));
    } catch (const std::runtime_error& error) {
      discovery.absence += (discovery.absence.empty() ? "" : "; ") + std::string(error.what());
    }
  }
}

}  // namespace

Discovery DiscoverVulkan() { return Discover(ListDevices); }

bool VulkanHasGpu() {
  try {
    const BlockedSignals blocked;
    return !PhysicalDevices(true).empty();
  } catch (const DriverError&) {
    return false;
  }
}

}  // namespace pbricks::runtime
