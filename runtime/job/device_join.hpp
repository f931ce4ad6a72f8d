#pragma once

#include <optional>
#include <span>

#include "codegen/dispatch.hpp"
#include "runtime/job/job.hpp"
#include "runtime/job/side_kernel.hpp"

namespace pbricks::runtime {

/// The dispatches that follow a launch with reductions, and join the teams' records into the targets on
/// the device. Their bits are those that Outcome would give on the host.
class DeviceJoin {
 public:
  /// Compiles if need be. Null if the host must join: a target is no Stream, an operator may fault, or
  /// the code takes several dispatches. Throws DriverError.
  static const DeviceJoin* For(const Job& job, const Code& code, const codegen::Dispatches& dispatches,
                               Accelerator& device, Counters& counters);

  DeviceJoin(const Job& job, const Code& code, Accelerator& device, Counters& counters);

  /// After the code's dispatch. `operands` has each target's memory.
  void Queue(const Job& job, std::int64_t teams, Buffer* records, std::optional<int> status,
             std::span<const LaunchArgument> operands, StagedQueue& queue) const;

 private:
  const Code& reducer_;
  bool is_possible_ = true;
  /// For all the built-in operators at once, and then by partial for the custom ones. Either may be null.
  const SideKernel* built_in_ = nullptr;
  std::vector<const SideKernel*> folds_;
};

}  // namespace pbricks::runtime
