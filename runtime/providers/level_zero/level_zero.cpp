#include "runtime/providers/level_zero/level_zero.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/providers/argument_tables.hpp"
#include "runtime/providers/level_zero/api.hpp"
#include "runtime/providers/self_tests.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

template <class Handle>
using ZeOwned = Owned<Handle, ze_result_t(Handle)>;

constexpr std::size_t kAlignment = 64;
constexpr std::uint32_t kNoEvents = 0;

/// Calls a function whose last argument receives the new object.
template <class Handle, class Call, class... Arguments>
ZeOwned<Handle> Create(const DriverCall<ze_result_t(Handle)>& destroy, const Call& create,
                       Arguments... arguments) {
  Handle handle = nullptr;
  create(arguments..., &handle);
  return {handle, {&destroy}};
}

class ZeMemory final : public PinnedBuffer {
 public:
  template <class Call, class... Arguments>
  ZeMemory(const LevelZeroDriver& ze, ze_context_handle_t context, const Call& allocate,
           Arguments... arguments)
      : ze_(ze), context_(context) {
    allocate(context, arguments..., &data_);
  }
  ZeMemory(const ZeMemory&) = delete;
  ZeMemory& operator=(const ZeMemory&) = delete;
  ~ZeMemory() override { ze_.zeMemFree.Try(context_, data_); }
  std::byte* Data() override { return static_cast<std::byte*>(data_); }

 private:
  const LevelZeroDriver& ze_;
  ze_context_handle_t context_;
  void* data_ = nullptr;
};

std::byte* At(Buffer& buffer, std::size_t offset) { return static_cast<ZeMemory&>(buffer).Data() + offset; }

struct ZeModule final : SpirvModule {
  using SpirvModule::SpirvModule;
  ZeOwned<ze_module_handle_t> module;
  ZeOwned<ze_kernel_handle_t> kernel;
};

/// An immediate command list. Its commands may overlap, so a barrier stands between each two.
class ZeQueue final : public Queue {
 public:
  ZeQueue(const LevelZeroDriver& ze, Device& owner, ze_context_handle_t context, ze_device_handle_t device,
          std::uint32_t group)
      : ze_(ze),
        tables_(owner, *this, [](Buffer& buffer) { return std::bit_cast<std::uint64_t>(At(buffer, 0)); }) {
    const ze_event_pool_desc_t pool{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                    ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    pool_ = Create(ze.zeEventPoolDestroy, ze.zeEventPoolCreate, context, &pool, 1U, &device);
    const ze_event_desc_t event{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, 0, ZE_EVENT_SCOPE_FLAG_HOST,
                                ZE_EVENT_SCOPE_FLAG_HOST};
    done_ = Create(ze.zeEventDestroy, ze.zeEventCreate, pool_.get(), &event);
    ze_command_queue_desc_t queue{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    queue.ordinal = group;
    queue.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    list_ = Create(ze.zeCommandListDestroy, ze.zeCommandListCreateImmediate, context, device, &queue);
  }
  ZeQueue(const ZeQueue&) = delete;
  ZeQueue& operator=(const ZeQueue&) = delete;
  // A list must not be destroyed while the device still runs it.
  ~ZeQueue() override {
    if (busy_ && ze_.zeCommandListAppendBarrier.Try(list_.get(), done_.get(), kNoEvents, nullptr) == 0) {
      ze_.zeEventHostSynchronize.Try(done_.get(), UINT64_MAX);
    }
  }

  void Upload(Buffer& to, std::size_t offset, const void* from, std::size_t bytes) override {
    if (bytes != 0) Append(ze_.zeCommandListAppendMemoryCopy, At(to, offset), from, bytes);
  }
  void Download(void* to, Buffer& from, std::size_t offset, std::size_t bytes) override {
    if (bytes != 0) Append(ze_.zeCommandListAppendMemoryCopy, to, At(from, offset), bytes);
  }
  void Copy(Buffer& to, std::size_t to_offset, Buffer& from, std::size_t from_offset,
            std::size_t bytes) override {
    Upload(to, to_offset, At(from, from_offset), bytes);
  }
  // For each pattern of more than a byte, Intel's driver keeps memory for as long as the list lives.
  void Fill(Buffer& to, std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) override {
    const auto fill = [&](std::size_t at, std::size_t count) {
      Append(ze_.zeCommandListAppendMemoryFill, At(to, offset + at), &pattern[at], std::size_t{1}, count);
    };
    if (bytes == 0) return;
    if (std::ranges::count(pattern, pattern[0]) == std::ssize(pattern)) return fill(0, bytes);
    for (std::size_t at = 0; at < pattern.size(); ++at) fill(at, 1);
    for (std::size_t done = pattern.size(); done < bytes; done *= 2)
      Copy(to, offset + done, to, offset, std::min(done, bytes - done));
  }

  void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) override {
    auto& loaded = static_cast<ZeModule&>(module);
    ze_kernel_handle_t kernel = loaded.kernel.get();
    const auto lock = loaded.SetArguments(
        tables_.Fit(arguments, loaded.DirectArguments()),
        [&](std::uint32_t index, Buffer* buffer) {
          const void* address = buffer != nullptr ? At(*buffer, 0) : nullptr;
          ze_.zeKernelSetArgumentValue(kernel, index, sizeof address,
                                       buffer != nullptr ? static_cast<const void*>(&address) : nullptr);
        },
        [&](std::uint32_t index, std::int64_t word) {
          ze_.zeKernelSetArgumentValue(kernel, index, sizeof word, &word);
        });
    const ze_group_count_t groups{static_cast<std::uint32_t>(teams[0]), static_cast<std::uint32_t>(teams[1]),
                                  static_cast<std::uint32_t>(teams[2])};
    Append(ze_.zeCommandListAppendLaunchKernel, kernel, &groups);
  }

  void Wait() override {
    if (!std::exchange(busy_, false)) return;
    ze_.zeCommandListAppendBarrier(list_.get(), done_.get(), kNoEvents, nullptr);
    ze_.zeEventHostSynchronize(done_.get(), UINT64_MAX);
    ze_.zeEventHostReset(done_.get());
    tables_.Recycle();
  }

 private:
  template <class Call, class... Arguments>
  void Append(const Call& call, Arguments... arguments) {
    if (std::exchange(busy_, true)) ze_.zeCommandListAppendBarrier(list_.get(), nullptr, kNoEvents, nullptr);
    call(list_.get(), arguments..., nullptr, kNoEvents, nullptr);
  }

  const LevelZeroDriver& ze_;
  ArgumentTables tables_;
  ZeOwned<ze_event_pool_handle_t> pool_;
  ZeOwned<ze_event_handle_t> done_;
  ZeOwned<ze_command_list_handle_t> list_;
  bool busy_ = false;
};

class ZeDevice final : public Device {
 public:
  ZeDevice(const LevelZeroDriver& ze, ze_driver_handle_t driver, ze_device_handle_t device)
      : ze_(ze), driver_(driver), device_(device), description_(DescribeLevelZeroDevice(ze, driver, device)) {
    TestSubGroups(*this, description_.device);
  }

  const DeviceDescription& Description() const override { return description_.device; }
  std::size_t FreeMemory() override { return description_.device.memory; }

  std::unique_ptr<Buffer> Allocate(std::size_t bytes) override {
    const ze_device_mem_alloc_desc_t request{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    auto memory =
        std::make_unique<ZeMemory>(ze_, Start(), ze_.zeMemAllocDevice, &request, bytes, kAlignment, device_);
    // A driver may back the addresses at first use, which would be too late to fall back.
    ze_.zeContextMakeMemoryResident(Start(), device_, memory->Data(), bytes);
    return memory;
  }

  std::unique_ptr<PinnedBuffer> AllocatePinned(std::size_t bytes) override {
    const ze_host_mem_alloc_desc_t request{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    return std::make_unique<ZeMemory>(ze_, Start(), ze_.zeMemAllocHost, &request, bytes, kAlignment);
  }

  std::unique_ptr<Buffer> Borrow(void* /*pointer*/, std::size_t /*bytes*/) override {
    throw DriverError("Level Zero memory belongs to its context, so only cuda and hip can borrow it");
  }

  std::unique_ptr<Module> Load(const codegen::Program& program, const std::string& code) override {
    if (!description_.has_subnormals) RefuseExactFloats(program);
    auto loaded = std::make_unique<ZeModule>(program);
    loaded->module = Build(code, program.math);
    std::call_once(compiler_started_, Driver::GuardExit);
    const ze_kernel_desc_t kernel{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, codegen::kEntryName};
    loaded->kernel = Create(ze_.zeKernelDestroy, ze_.zeKernelCreate, loaded->module.get(), &kernel);
    ze_.zeKernelSetGroupSize(loaded->kernel.get(), static_cast<std::uint32_t>(program.workers), 1U, 1U);
    if (loaded->HasTable()) {
      ze_.zeKernelSetIndirectAccess(loaded->kernel.get(),
                                    ze_kernel_indirect_access_flags_t{ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE});
    }
    return loaded;
  }

  std::unique_ptr<Queue> CreateQueue() override {
    return std::make_unique<ZeQueue>(ze_, *this, Start(), device_, description_.queue_group);
  }

 private:
  ze_context_handle_t Start() {
    const std::lock_guard lock(mutex_);
    if (!context_) {
      const BlockedSignals blocked;
      const ze_context_desc_t context{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
      context_ = Create(ze_.zeContextDestroy, ze_.zeContextCreate, driver_, &context);
      Driver::GuardExit();
    }
    return context_.get();
  }

  ZeOwned<ze_module_handle_t> Build(const std::string& code, codegen::MathMode math) {
    std::string options = math == codegen::MathMode::kFast ? "" : "-ze-fp32-correctly-rounded-divide-sqrt";
    if (description_.device.largest_allocation > std::size_t{4} << 30)
      options += " -ze-opt-greater-than-4GB-buffer-required";
    const ze_module_desc_t source{ZE_STRUCTURE_TYPE_MODULE_DESC,
                                  nullptr,
                                  ZE_MODULE_FORMAT_IL_SPIRV,
                                  code.size(),
                                  reinterpret_cast<const std::uint8_t*>(code.data()),
                                  options.c_str(),
                                  nullptr};
    ze_module_handle_t handle = nullptr;
    ze_module_build_log_handle_t log = nullptr;
    const int status = ze_.zeModuleCreate.Try(Start(), device_, &source, &handle, &log);
    const ZeOwned<ze_module_build_log_handle_t> owned_log(log, {&ze_.zeModuleBuildLogDestroy});
    if (status != 0) ze_.zeModuleCreate.Check(status, ReadLog(log));
    return {handle, {&ze_.zeModuleDestroy}};
  }

  std::string ReadLog(ze_module_build_log_handle_t log) const {
    std::size_t size = 0;
    if (log == nullptr || ze_.zeModuleBuildLogGetString.Try(log, &size, nullptr) != 0) return "";
    std::string text(size, '\0');
    ze_.zeModuleBuildLogGetString.Try(log, &size, text.data());
    return text.substr(0, text.find('\0'));
  }

  const LevelZeroDriver& ze_;
  ze_driver_handle_t driver_;
  ze_device_handle_t device_;
  LevelZeroDescription description_;
  std::mutex mutex_;
  std::once_flag compiler_started_;
  ZeOwned<ze_context_handle_t> context_;
};

void ListDevices(Discovery& discovery) {
  static const auto* const ze = new LevelZeroDriver();
  const int status = ze->zeInit.Try(ze_init_flags_t{ZE_INIT_FLAG_GPU_ONLY});
  if (status == ZE_RESULT_ERROR_UNINITIALIZED)
    throw DriverError("the Level Zero loader finds no GPU driver that starts");
  ze->zeInit.Check(status);
  for (ze_driver_handle_t driver : LevelZeroDriver::List(ze_driver_handle_t{}, ze->zeDriverGet)) {
    for (ze_device_handle_t device : LevelZeroDriver::List(ze_device_handle_t{}, ze->zeDeviceGet, driver)) {
      try {
        discovery.devices.push_back(std::make_unique<ZeDevice>(*ze, driver, device));
      } catch (const DriverError& error) {
        discovery.absence = error.what();
      }
    }
  }
}

}  // namespace

Discovery DiscoverLevelZero() { return Discover(ListDevices); }

}  // namespace pbricks::runtime
