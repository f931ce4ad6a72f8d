#pragma once

#include <functional>
#include <optional>
#include <span>

#include "codegen/join.hpp"
#include "runtime/jit/variants.hpp"

namespace pbricks::runtime {

/// A group kernel that is queued beside a launch's own, on that launch's buffers. It has one constant, and
/// groups as JoinKernel describes them. It is never checked, specialised or tuned.
class SideKernel {
 public:
  /// Compiles at first sight. Null if the kernel cannot run there, or could fault or print. Throws
  /// DriverError.
  static const SideKernel* On(const CachedKernel& kernel, Accelerator& device, Counters& counters);

  SideKernel(const CachedKernel& kernel, Accelerator& device, Counters& counters);

  /// `memory_of` gives the memory of a stream parameter.
  void Queue(std::int64_t groups, std::span<const std::byte> constant,
             const std::function<LaunchArgument(int)>& memory_of, StagedQueue& queue) const;

 private:
  const CachedKernel& kernel_;
  const Accelerator& device_;
  std::optional<Variant> variant_;
  const Code* code_ = nullptr;
};

}  // namespace pbricks::runtime
