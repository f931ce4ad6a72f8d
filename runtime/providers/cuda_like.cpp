#include "runtime/providers/cuda_like.hpp"

#include <bit>
#include <cstring>
#include <mutex>

#include "codegen/argument_table.hpp"
#include "runtime/providers/argument_tables.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

constexpr int kDeviceOrdinalAttribute = 9;
constexpr unsigned kPortablePinned = 1;

struct Context {
  const CudaLikeDriver* driver;
  CudaLikeDriver::Selector selector;
};

/// Makes a device current, and afterwards gives the thread back what its own code had chosen.
class Current {
 public:
  explicit Current(const Context& context)
      : context_(context), before_(context.driver->Select(context.selector)) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    if (before_ != context_.selector) context_.driver->Select(before_);
  }

 private:
  Context context_;
  CudaLikeDriver::Selector before_;
};

/// Releases an object with its device current. Without `release` the object is borrowed.
struct Release {
  Context context;
  const DriverCall<int(void*)>* release;

  void operator()(void* handle) const {
    if (release == nullptr) return;
    const Current current(context);
    release->Try(handle);
  }
};
using Handle = std::unique_ptr<void, Release>;

class Memory final : public PinnedBuffer {
 public:
  explicit Memory(Handle memory) : memory_(std::move(memory)) {}
  std::byte* Data() override { return static_cast<std::byte*>(memory_.get()); }
  void* SharedAddress() override { return memory_.get(); }

 private:
  Handle memory_;
};

std::byte* Address(Buffer& buffer, std::size_t offset) {
  return static_cast<Memory&>(buffer).Data() + offset;
}

struct LoadedModule final : Module {
  std::string code;  ///< HIP keeps pointers into it.
  Handle module;
  void* function = nullptr;
  unsigned workers = 1;
  std::size_t direct_arguments = 0;
};

class StreamQueue final : public Queue {
 public:
  StreamQueue(Device& device, const Context& context, Handle stream)
      : context_(context),
        driver_(*context.driver),
        tables_(device, *this,
                [](Buffer& buffer) { return std::bit_cast<std::uint64_t>(Address(buffer, 0)); }),
        stream_(std::move(stream)) {}

  void Upload(Buffer& to, std::size_t offset, const void* from, std::size_t bytes) override {
    Enqueue(driver_.upload, Address(to, offset), from, bytes);
  }
  void Download(void* to, Buffer& from, std::size_t offset, std::size_t bytes) override {
    Enqueue(driver_.download, to, Address(from, offset), bytes);
  }
  void Copy(Buffer& to, std::size_t to_offset, Buffer& from, std::size_t from_offset,
            std::size_t bytes) override {
    Enqueue(driver_.copy, Address(to, to_offset), Address(from, from_offset), bytes);
  }
  void Fill(Buffer& to, std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) override {
    const auto fill = [&]<class Word>(const CudaLikeDriver::FillCall<Word>& call) {
      Word word{};
      std::memcpy(&word, pattern.data(), sizeof word);
      Enqueue(call, Address(to, offset), word, bytes / sizeof word);
    };
    if (pattern.size() == 1) return fill(driver_.fill8);
    if (pattern.size() == 2) return fill(driver_.fill16);
    fill(driver_.fill32);
  }

  void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) override {
    const auto& loaded = static_cast<LoadedModule&>(module);
    words_.clear();
    for (const LaunchArgument& argument : tables_.Fit(arguments, loaded.direct_arguments)) {
      const std::byte* base = argument.buffer != nullptr ? Address(*argument.buffer, 0) : nullptr;
      words_.push_back(reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uint64_t>(argument.value));
    }
    std::size_t size = words_.size() * sizeof words_[0];
    // The tags are LAUNCH_PARAM_BUFFER_POINTER, _BUFFER_SIZE and _END.
    const auto tag = [](std::uintptr_t value) { return std::bit_cast<void*>(value); };
    std::array<void*, 5> extra{tag(1), words_.data(), tag(2), &size,
                               tag(driver_.vendor == CudaLikeDriver::Vendor::kCuda ? 0 : 3)};
    const Current current(context_);
    driver_.launch(loaded.function, static_cast<unsigned>(teams[0]), static_cast<unsigned>(teams[1]),
                   static_cast<unsigned>(teams[2]), loaded.workers, 1U, 1U, 0U, stream_.get(), nullptr,
                   size != 0 ? extra.data() : nullptr);
  }

  void Wait() override {
    const Current current(context_);
    driver_.synchronize(stream_.get());
    tables_.Recycle();
  }

 private:
  template <class Call, class Source>
  void Enqueue(const Call& call, void* to, Source from, std::size_t count) {
    if (count == 0) return;
    const Current current(context_);
    call(to, from, count, stream_.get());
  }

  Context context_;
  const CudaLikeDriver& driver_;
  ArgumentTables tables_;
  Handle stream_;
  std::vector<std::uint64_t> words_;
};

class CudaLikeDevice final : public Device {
 public:
  CudaLikeDevice(const CudaLikeDriver& driver, int ordinal)
      : driver_(driver), ordinal_(ordinal), description_(driver.DescribeDevice(ordinal)) {}

  const DeviceDescription& Description() const override { return description_; }

  std::size_t FreeMemory() override {
    const Current current(Start());
    std::size_t free = 0;
    std::size_t total = 0;
    driver_.memory_info(&free, &total);
    return free;
  }

  std::unique_ptr<Buffer> Allocate(std::size_t bytes) override {
    return std::make_unique<Memory>(Create(driver_.allocate, driver_.free, bytes));
  }

  std::unique_ptr<PinnedBuffer> AllocatePinned(std::size_t bytes) override {
    return std::make_unique<Memory>(
        Create(driver_.allocate_pinned, driver_.free_pinned, bytes, kPortablePinned));
  }

  std::unique_ptr<Buffer> Borrow(void* pointer, std::size_t bytes) override {
    const Context context = Start();
    const Current current(context);
    int owner = -1;
    if (driver_.pointer_attribute.Try(&owner, kDeviceOrdinalAttribute, pointer) != 0 || owner != ordinal_) {
      throw DriverError("the pointer is not to memory of " + description_.name);
    }
    const auto [start, size] = driver_.FindAllocation(pointer);
    const auto left =
        size - static_cast<std::size_t>(static_cast<char*>(pointer) - static_cast<char*>(start));
    if (bytes > left) {
      throw DriverError("the view has " + std::to_string(bytes) + " bytes, but its allocation ends after " +
                        std::to_string(left));
    }
    // What produces the memory usually runs on the default stream.
    driver_.synchronize(nullptr);
    return std::make_unique<Memory>(Handle(pointer, {context, nullptr}));
  }

  std::unique_ptr<Module> Load(const codegen::Program& program, const std::string& code) override {
    const Context context = Start();
    const Current current(context);
    auto loaded = std::make_unique<LoadedModule>();
    loaded->code = code;
    loaded->module = Handle(driver_.LoadModule(loaded->code), {context, &driver_.unload});
    driver_.find_function(&loaded->function, loaded->module.get(), codegen::kEntryName);
    loaded->workers = static_cast<unsigned>(program.workers);
    loaded->direct_arguments = codegen::DirectArguments(program);
    return loaded;
  }

  std::unique_ptr<Queue> CreateQueue() override {
    // A blocking stream would look at the default one in every launch.
    constexpr unsigned kNonBlocking = 1;
    return std::make_unique<StreamQueue>(*this, Start(),
                                         Create(driver_.create_stream, driver_.destroy_stream, kNonBlocking));
  }

 private:
  Context Start() {
    const std::lock_guard lock(mutex_);
    if (!selector_) {
      const BlockedSignals blocked;
      selector_ = driver_.Start(ordinal_);
      Driver::GuardExit();
    }
    return {&driver_, *selector_};
  }

  template <class Call, class... Arguments>
  Handle Create(const Call& create, const DriverCall<int(void*)>& release, Arguments... arguments) {
    const Context context = Start();
    const Current current(context);
    void* handle = nullptr;
    create(&handle, arguments...);
    return Handle(handle, {context, &release});
  }

  const CudaLikeDriver& driver_;
  int ordinal_;
  DeviceDescription description_;
  std::mutex mutex_;
  std::optional<CudaLikeDriver::Selector> selector_;
};

}  // namespace

void ListCudaLikeDevices(const CudaLikeDriver& driver, Discovery& discovery) {
  constexpr int kNoDevice = 100;
  constexpr int kInvalidDevice = 101;  // What HIP 5 says when it has none.
  const int status = driver.init.Try(0U);
  if (status == kNoDevice || status == kInvalidDevice) return;
  driver.init.Check(status);
  int count = 0;
  driver.count_devices(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      discovery.devices.push_back(std::make_unique<CudaLikeDevice>(driver, ordinal));
    } catch (const DriverError& error) {
      discovery.absence = error.what();
    }
  }
}

}  // namespace pbricks::runtime
