// The job of an AutoBrick. `devices` is the provider that it may use beside the host.
#pragma once

#include "runtime/execute/outcome.hpp"
#include "runtime/order/work.hpp"
#include "runtime/selection.hpp"

namespace pbricks::runtime {

/// Where the job must run whatever is measured, or null. The other functions need null.
const Selection* FixedSelection(const Job& job, const Selection& devices);

/// RunJob, on the route that should end first. Until compiled code is ready, that is native code.
Outcome RunAuto(Job& job, const Selection& devices, Report& report);

/// The same as the work of a Launch. Unless `is_jit` is then set, it must run before the caller returns.
std::unique_ptr<Work> MakeAutoWork(Job job, const Selection& devices, bool& is_jit, Report& report);

/// True if the job would not wait for a compiler. If it would, that starts in the background.
bool IsCompiledAhead(const Job& job, const Selection& devices);

}  // namespace pbricks::runtime
