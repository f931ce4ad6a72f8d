#pragma once

#include <vector>

#include "codegen/schedule/outline.hpp"

namespace pbricks::codegen {

/// The schedules worth timing on a CPU, the likeliest first. Some may be equal.
std::vector<Schedule> CpuSchedules(const Outline& outline);

/// The part of CheckSchedule that is a CPU's own.
void CheckCpuSchedule(const Schedule& schedule, const Outline& outline);

/// The parameters whose stores bypass the cache under Schedule::streamed: outputs that are wholly
/// written and never read.
std::vector<int> StreamableOutputs(const Outline& outline);

}  // namespace pbricks::codegen
