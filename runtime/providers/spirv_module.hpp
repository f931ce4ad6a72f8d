#pragma once

#include <mutex>

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// What OpenCL's and Level Zero's modules share: arguments are state of the kernel object.
class SpirvModule : public Module {
 public:
  explicit SpirvModule(const codegen::Program& program);

  std::size_t Workers() const { return workers_; }
  std::size_t DirectArguments() const { return direct_arguments_; }
  bool HasTable() const { return direct_arguments_ < is_buffer_.size(); }

  /// Calls `set_buffer(index, Buffer*)` and `set_word(index, std::int64_t)` for the kernel's
  /// parameters. Hold the lock until the launch is enqueued.
  template <class SetBuffer, class SetWord>
  [[nodiscard]] std::unique_lock<std::mutex> SetArguments(std::span<const LaunchArgument> arguments,
                                                          const SetBuffer& set_buffer,
                                                          const SetWord& set_word) {
    std::unique_lock lock(mutex_);
    std::uint32_t index = 0;
    for (std::size_t argument = 0; argument < arguments.size(); ++argument) {
      if (argument == direct_arguments_ || is_buffer_[argument])
        set_buffer(index++, arguments[argument].buffer);
      set_word(index++, arguments[argument].value);
    }
    return lock;
  }

 private:
  std::size_t workers_;
  std::size_t direct_arguments_;
  std::vector<bool> is_buffer_;
  std::mutex mutex_;
};

/// What PBRICKS_SUB_GROUP asks for, or 0.
int RequestedSubGroupSize();

/// Takes one of the sizes that a kernel can require of the device, if it suits better than those before.
void OfferSubGroupSize(codegen::Target& target, std::size_t size);

/// For a device without subnormal floats. Throws DriverError if the program needs them.
void RefuseExactFloats(const codegen::Program& program);

}  // namespace pbricks::runtime
