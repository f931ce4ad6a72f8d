#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// A kernel of a provider's own, in the IR's text form. It has one axis, reads no host value and cannot
/// fault.
class OwnKernel {
 public:
  /// `target` may differ from the device's description, which a test is yet to complete.
  OwnKernel(Device& device, const codegen::Target& target, std::string_view text,
            const codegen::Request& request = {});

  /// `streams` are by parameter.
  void Launch(Queue& queue, std::span<const LaunchArgument> streams, std::int64_t elements) const;
  /// Runs it with `words` as parameter 0, waits, and gives what it has made of them.
  std::vector<std::uint64_t> Transform(std::vector<std::uint64_t> words, std::int64_t elements) const;

 private:
  Device& device_;
  codegen::Program program_;
  std::unique_ptr<Module> module_;
};

}  // namespace pbricks::runtime
