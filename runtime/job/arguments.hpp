// The arguments of compiled code, alike for the CPU and devices.
#pragma once

#include <span>

#include "codegen/dispatch.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The value of an argument that is no buffer.
std::int64_t ScalarValue(const Job& job, const codegen::Argument& argument,
                         const codegen::Dispatch& dispatch);

/// The contents of the kTables buffer.
HostBlock GatherTables(const Job& job, const codegen::Program& program);

class DeviceJoin;

/// The buffers of one dispatch on a device.
struct DeviceBuffers {
  std::span<const LaunchArgument> streams;  ///< By operand. A twin's own is not used.
  Buffer* tables = nullptr;
  LaunchArgument partials;
  Buffer* prints = nullptr;
  /// Joins the partials into the targets, which `streams` then has too. Null leaves that to the host.
  const DeviceJoin* join = nullptr;
};

struct Code;

/// Queues one dispatch and its join, and gives its status slot if the code has a status. These are all the
/// launches of a task, whether or not somebody waits for it.
std::optional<int> QueueDispatch(const Job& job, const Code& code, const codegen::Dispatch& dispatch,
                                 const DeviceBuffers& buffers, StagedQueue& queue);

}  // namespace pbricks::runtime
