// The job of an AutoBrick. `devices` is the provider that it may use beside the host.
#pragma once

#include "runtime/devices/selection.hpp"
#include "runtime/job/outcome.hpp"
#include "runtime/order/work.hpp"

namespace pbricks::runtime {

/// Where the job must run whatever is measured, or null. The other functions need null.
const Selection* FixedSelection(const Job& job, const ir::Box& box, const Selection& devices);

/// RunJob, on the route that should end first. Until compiled code is ready, that is native code.
Outcome RunAuto(Job& job, const ir::Box& box, const Selection& devices, Counters& counters);

/// The same as the work of a Launch. Unless `is_jit` is then set, it must run before the caller returns.
std::unique_ptr<Work> MakeAutoWork(Job job, const ir::Box& box, const Selection& devices, bool& is_jit,
                                   Counters& counters);

/// True if the job would not wait for a compiler. If it would, that starts in the background.
bool IsCompiledAhead(const Job& job, const Selection& devices);

}  // namespace pbricks::runtime
