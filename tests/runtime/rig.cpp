#include "tests/runtime/rig.hpp"

#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "codegen/llvm/cpu_loader.hpp"
#include "runtime/devices/selection.hpp"
#include "runtime/devices/vendors.hpp"
#include "runtime/memory/host_block.hpp"

namespace pbricks::test {
namespace {

using namespace runtime;

void CountCall(RigState& state) {
  const std::int64_t call = ++state.calls;
  if (call >= state.first_failure && call <= state.last_failure)
    throw DriverError("the rig was told to fail");
}

struct Memory {
  std::vector<std::byte> own;
  std::byte* data = nullptr;
  std::size_t size = 0;
  std::atomic<bool> freed = false;
};

class RigBuffer : public Buffer {
 public:
  /// Borrows `pointer`, unless that is null. New memory holds rubbish.
  RigBuffer(void* pointer, std::size_t bytes, std::function<void()> on_free) : on_free_(std::move(on_free)) {
    if (pointer == nullptr) memory->own.assign(bytes, std::byte{0x5a});
    memory->data = pointer != nullptr ? static_cast<std::byte*>(pointer) : memory->own.data();
    memory->size = bytes;
  }
  ~RigBuffer() override {
    memory->freed = true;
    if (on_free_) on_free_();
  }

  const std::shared_ptr<Memory> memory = std::make_shared<Memory>();

 private:
  std::function<void()> on_free_;
};

class RigStaging : public PinnedBuffer {
 public:
  explicit RigStaging(std::size_t bytes) : block_(static_cast<std::int64_t>(bytes)) {}
  std::byte* Data() override { return block_.Data(); }

 private:
  HostBlock block_;
};

struct RigModule : Module {
  codegen::CpuEntry entry = nullptr;
  std::int64_t scratch_bytes = 0;
};

class RigQueue : public Queue {
 public:
  RigQueue(RigState& state, bool drags) : state_(state), drags_(drags) { ++state_.live_queues; }
  ~RigQueue() override {
    --state_.live_queues;
    if (!commands_.empty()) ++state_.violations;
  }

  void Upload(Buffer& to, std::size_t offset, const void* from, std::size_t bytes) override {
    Add([=, at = Use(to, offset, bytes)] { std::memcpy(at, from, bytes); });
  }
  void Download(void* to, Buffer& from, std::size_t offset, std::size_t bytes) override {
    Add([=, at = Use(from, offset, bytes)] { std::memcpy(to, at, bytes); });
  }
  void Copy(Buffer& to, std::size_t to_offset, Buffer& from, std::size_t from_offset,
            std::size_t bytes) override {
    Add([bytes, a = Use(to, to_offset, bytes), b = Use(from, from_offset, bytes)] {
      std::memcpy(a, b, bytes);
    });
  }
  void Fill(Buffer& to, std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) override {
    Add([bytes, at = Use(to, offset, bytes), copy = std::vector(pattern.begin(), pattern.end())] {
      RepeatBytes(at, static_cast<std::int64_t>(bytes), copy.data(), std::ssize(copy));
    });
  }

  void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) override {
    std::vector<std::uint64_t> words;
    for (const auto& [buffer, value] : arguments) {
      words.push_back(reinterpret_cast<std::uintptr_t>(buffer != nullptr ? Use(*buffer, 0, 0) : nullptr) +
                      value);
    }
    Add([this, &code = static_cast<RigModule&>(module), teams, words] {
      const HostBlock scratch(code.scratch_bytes);
      const auto [width, height, depth] = teams;
      for (int team = 0; team < width * height * depth; ++team) {
        code.entry(words.data(), scratch.Data(), team % width, team / width % height, team / width / height);
        if (drags_) std::this_thread::sleep_for(std::chrono::microseconds(state_.drag_microseconds));
      }
    });
  }

  void Wait() override {
    ++state_.waits;
    const auto commands = std::exchange(commands_, {});
    const auto used = std::exchange(used_, {});
    CountCall(state_);
    for (const auto& memory : used) state_.violations += memory->freed ? 1 : 0;
    for (const auto& command : commands) command();
  }

 private:
  std::byte* Use(Buffer& buffer, std::size_t offset, std::size_t bytes) {
    const auto& memory = used_.emplace_back(static_cast<RigBuffer&>(buffer).memory);
    if (offset > memory->size || bytes > memory->size - offset) ++state_.violations;
    return memory->data + offset;
  }

  void Add(std::function<void()> command) {
    CountCall(state_);
    commands_.push_back(std::move(command));
  }

  RigState& state_;
  bool drags_;
  std::vector<std::function<void()>> commands_;
  std::vector<std::shared_ptr<Memory>> used_;
};

class RigDevice : public Device {
 public:
  RigDevice(std::shared_ptr<RigState> state, int index) : state_(std::move(state)), index_(index) {
    const auto memory = static_cast<std::size_t>(state_->memory);
    description_ = {.name = "rig",
                    .driver_version = "1",
                    .is_gpu = false,
                    .memory = memory,
                    .largest_allocation = memory,
                    .target = codegen::HostTarget()};
  }

  const DeviceDescription& Description() const override { return description_; }

  std::size_t FreeMemory() override {
    CountCall(*state_);
    return state_->memory - used_;
  }

  std::unique_ptr<Buffer> Allocate(std::size_t bytes) override {
    CountCall(*state_);
    const auto size = static_cast<std::int64_t>(bytes);
    const std::int64_t used = used_ += size;
    if (used > state_->memory) {
      used_ -= size;
      throw OutOfMemory("the rig is full");
    }
    state_->peak_bytes = std::max(state_->peak_bytes.load(), used);
    ++state_->allocations;
    ++state_->live_buffers;
    return std::make_unique<RigBuffer>(nullptr, bytes, [this, size] {
      used_ -= size;
      --state_->live_buffers;
    });
  }

  std::unique_ptr<PinnedBuffer> AllocatePinned(std::size_t bytes) override {
    CountCall(*state_);
    return std::make_unique<RigStaging>(bytes);
  }

  std::unique_ptr<Buffer> Borrow(void* pointer, std::size_t bytes) override {
    CountCall(*state_);
    return std::make_unique<RigBuffer>(pointer, bytes, nullptr);
  }

  std::unique_ptr<Module> Load(const codegen::Program& program, const std::string& code) override {
    CountCall(*state_);
    // A sweep makes hundreds of rigs for the same code.
    static std::mutex mutex;
    static auto& loaded = *new std::map<std::string, codegen::CpuModule>;
    const std::scoped_lock lock(mutex);
    auto module = std::make_unique<RigModule>();
    module->entry = loaded.try_emplace(code, code).first->second.Entry();
    module->scratch_bytes = program.scratch_bytes;
    return module;
  }

  std::unique_ptr<Queue> CreateQueue() override {
    CountCall(*state_);
    return std::make_unique<RigQueue>(*state_, index_ == 1);
  }

 private:
  std::shared_ptr<RigState> state_;
  int index_;
  DeviceDescription description_;
  std::atomic<std::int64_t> used_ = 0;
};

}  // namespace

Rig::Rig(std::int64_t memory, int devices) : state_(std::make_shared<RigState>()) {
  static int rigs = 0;
  static Discovery next;
  name_ = "rig" + std::to_string(rigs++);
  state_->memory = memory;
  for (int index = 0; index < devices; ++index)
    next.devices.push_back(std::make_unique<RigDevice>(state_, index));
  RegisterProvider({name_, [] { return std::exchange(next, {}); }});
  Selection::Named(name_).Places();
}

void Rig::FailAt(std::int64_t count, bool once) const {
  state_->last_failure = once ? state_->calls + count : INT64_MAX;
  state_->first_failure = state_->calls + count;
}

bool Rig::Heal() const { return state_->first_failure.exchange(INT64_MAX) <= state_->calls; }

bool Rig::IsClean() const {
  for (const Place& place : Selection::Named(name_).Places()) place.device->Trim();
  return state_->live_buffers == state_->live_queues && state_->violations == 0;
}

}  // namespace pbricks::test
