#pragma once

#include <optional>
#include <span>

#include "codegen/dispatch.hpp"
#include "runtime/jit/tuner.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The second dispatch of a launch with reductions, which joins the teams' records into the targets on
/// the device. Its bits are those that Outcome would give on the host.
class DeviceJoin {
 public:
  /// Compiles if need be. Null if the host must join: a target is no Stream, an operator is the user's, or
  /// the code takes several dispatches. Throws DriverError.
  static const DeviceJoin* For(const Job& job, const Code& code, const codegen::Dispatches& dispatches,
                               Accelerator& device, Counters& counters);

  DeviceJoin(const Code& code, Accelerator& device, Counters& counters);

  /// After the code's dispatch. `operands` has each target's memory.
  void Queue(std::int64_t teams, Buffer* records, std::optional<int> status,
             std::span<const LaunchArgument> operands, StagedQueue& queue) const;

 private:
  const Code& reducer_;
  const Code* joiner_ = nullptr;
  Job job_;
  codegen::Dispatch dispatch_;
};

}  // namespace pbricks::runtime
