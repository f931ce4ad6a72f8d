#pragma once

#include <functional>
#include <vector>

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// Carries the arguments that a driver cannot pass, for one queue. See codegen::DirectArguments.
class ArgumentTables {
 public:
  using AddressOf = std::function<std::uint64_t(Buffer&)>;

  ArgumentTables(Device& device, Queue& queue, AddressOf address_of)
      : device_(device), queue_(queue), address_of_(std::move(address_of)) {}

  /// What to give the driver, until the next call: `arguments`, or the first `direct` of them and a
  /// table of the rest, whose upload this queues.
  std::span<const LaunchArgument> Fit(std::span<const LaunchArgument> arguments, std::size_t direct) {
    return arguments.size() <= direct ? arguments : Spill(arguments, direct);
  }

  /// The argument as one word: the scalar, or the displaced address.
  std::uint64_t Word(const LaunchArgument& argument) const {
    return (argument.buffer != nullptr ? address_of_(*argument.buffer) : 0) +
           static_cast<std::uint64_t>(argument.value);
  }

  /// Lets later launches overwrite the tables. The queue must be idle.
  void Recycle() { page_ = used_ = 0; }

 private:
  struct Page {
    std::unique_ptr<PinnedBuffer> host;
    std::unique_ptr<Buffer> device;
    std::size_t bytes;
  };

  std::span<const LaunchArgument> Spill(std::span<const LaunchArgument> arguments, std::size_t direct);

  Device& device_;
  Queue& queue_;
  AddressOf address_of_;
  std::vector<Page> pages_;
  std::size_t page_ = 0;
  std::size_t used_ = 0;
  std::vector<LaunchArgument> passed_;
};

}  // namespace pbricks::runtime
