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

/// The buffers of one dispatch on a device.
struct DeviceBuffers {
  std::span<const LaunchArgument> streams;  ///< By operand. A twin's own is not used.
  Buffer* tables = nullptr;
  Buffer* partials = nullptr;
  Buffer* prints = nullptr;
};

struct Code;

/// Queues one dispatch, and gives its status slot if the code has a status.
std::optional<int> QueueDispatch(const Job& job, const Code& code, const codegen::Dispatch& dispatch,
                                 const DeviceBuffers& buffers, StagedQueue& queue);

}  // namespace pbricks::runtime
