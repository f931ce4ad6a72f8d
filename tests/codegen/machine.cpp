#include "tests/codegen/machine.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "codegen/llvm/cpu_loader.hpp"

namespace pbricks::test {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::byte kGuard{0xa5};
constexpr std::size_t kGuardBytes = 256;

/// A copy of a buffer between guards. The first guard is as long as the alignment needs.
class Guarded {
 public:
  Guarded(Bytes& original, std::size_t before, std::size_t after)
      : original_(&original), before_(before), image_(before, kGuard) {
    image_.insert(image_.end(), original.begin(), original.end());
    image_.insert(image_.end(), after, kGuard);
  }

  Bytes& Image() { return image_; }
  std::size_t Start() const { return before_; }

  void CopyBack() {
    const std::span all(image_);
    std::ranges::copy(all.subspan(before_, original_->size()), original_->begin());
    for (const auto guard : {all.first(before_), all.subspan(before_ + original_->size())}) {
      if (std::ranges::count(guard, kGuard) != std::ssize(guard))
        throw std::runtime_error("the kernel wrote outside a buffer");
    }
  }

 private:
  Bytes* original_;
  std::size_t before_;
  Bytes image_;
};

/// Memory that ends where an inaccessible page begins.
class Fenced {
 public:
  explicit Fenced(std::size_t bytes) : page_(sysconf(_SC_PAGESIZE)), size_((bytes / page_ + 2) * page_) {
    void* const pages = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    pages_ = static_cast<std::byte*>(pages);
    mprotect(pages_ + size_ - page_, page_, PROT_NONE);
    data_ = pages_ + size_ - page_ - bytes;
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(pages_, size_); }

  std::byte* Data() const { return data_; }

 private:
  std::size_t page_;
  std::size_t size_;
  std::byte* pages_ = nullptr;
  std::byte* data_ = nullptr;
};

std::size_t Padding(std::size_t bytes, std::size_t alignment) {
  return (alignment - bytes % alignment) % alignment;
}

class CpuMachine : public Machine {
 public:
  void Load(const codegen::Program& program, const std::string& code) override {
    module_ = std::make_unique<codegen::CpuModule>(code);
    scratch_bytes_ = program.scratch_bytes;
  }

  void Run(const codegen::Dispatch& dispatch, const std::vector<Binding>& arguments) override {
    std::map<Bytes*, Placed> buffers;
    std::vector<std::uint64_t> words;
    for (const Binding& argument : arguments) {
      if (argument.buffer == nullptr) {
        words.push_back(argument.scalar);
        continue;
      }
      const Placed& placed =
          buffers.try_emplace(argument.buffer, *argument.buffer, argument.alignment).first->second;
      words.push_back(reinterpret_cast<std::uintptr_t>(placed.memory.Data() + placed.copy.Start()));
    }
    const Fenced scratch(scratch_bytes_ + Padding(scratch_bytes_, 64));
    std::memset(scratch.Data(), 0xcd, scratch_bytes_);
    const ir::Triple& teams = dispatch.teams;
    // Backwards, so that the lowest fault is not simply the first.
    for (auto team = dispatch.TeamCount() - 1; team >= 0; --team) {
      module_->Entry()(words.data(), scratch.Data(), static_cast<int>(team % teams[0]),
                       static_cast<int>(team / teams[0] % teams[1]),
                       static_cast<int>(team / teams[0] / teams[1]));
    }
    for (auto& [original, placed] : buffers) {
      std::memcpy(placed.copy.Image().data(), placed.memory.Data(), placed.copy.Image().size());
      placed.copy.CopyBack();
    }
  }

 private:
  struct Placed {
    Placed(Bytes& original, std::size_t alignment)
        : copy(original, kGuardBytes, Padding(original.size(), alignment)), memory(copy.Image().size()) {
      std::memcpy(memory.Data(), copy.Image().data(), copy.Image().size());
    }
    Guarded copy;
    Fenced memory;
  };

  std::unique_ptr<codegen::CpuModule> module_;
  std::size_t scratch_bytes_ = 0;
};

class DeviceMachine : public Machine {
 public:
  explicit DeviceMachine(runtime::Device& device) : device_(device), queue_(device.CreateQueue()) {}

  void Load(const codegen::Program& program, const std::string& code) override {
    module_ = device_.Load(program, code);
  }

  void Run(const codegen::Dispatch& dispatch, const std::vector<Binding>& arguments) override {
    std::map<Bytes*, Placed> buffers;
    std::vector<runtime::LaunchArgument> launch;
    for (const Binding& argument : arguments) {
      if (argument.buffer == nullptr) {
        launch.push_back({nullptr, static_cast<std::int64_t>(argument.scalar)});
        continue;
      }
      const Placed& placed =
          buffers.try_emplace(argument.buffer, *argument.buffer, argument.alignment, device_).first->second;
      launch.push_back({placed.memory.get(), static_cast<std::int64_t>(placed.copy.Start())});
    }
    for (auto& [original, placed] : buffers)
      queue_->Upload(*placed.memory, 0, placed.copy.Image().data(), placed.copy.Image().size());
    queue_->Launch(*module_, dispatch.teams, launch);
    for (auto& [original, placed] : buffers)
      queue_->Download(placed.copy.Image().data(), *placed.memory, 0, placed.copy.Image().size());
    queue_->Wait();
    for (auto& [original, placed] : buffers) placed.copy.CopyBack();
  }

 private:
  struct Placed {
    Placed(Bytes& original, std::size_t alignment, runtime::Device& device)
        : copy(original, kGuardBytes + alignment, kGuardBytes),
          memory(device.Allocate(copy.Image().size())) {}
    Guarded copy;
    std::unique_ptr<runtime::Buffer> memory;
  };

  runtime::Device& device_;
  std::unique_ptr<runtime::Queue> queue_;
  std::unique_ptr<runtime::Module> module_;
};

}  // namespace

std::unique_ptr<Machine> MakeCpuMachine() { return std::make_unique<CpuMachine>(); }
std::unique_ptr<Machine> MakeDeviceMachine(runtime::Device& device) {
  return std::make_unique<DeviceMachine>(device);
}

}  // namespace pbricks::test
