#pragma once

#include <vector>

#include "codegen/schedule/outline.hpp"

namespace pbricks::codegen {

/// The schedules worth timing on a GPU, the likeliest first. Some may be equal.
std::vector<Schedule> GpuSchedules(const Outline& outline);

/// The part of CheckSchedule that is a GPU's own.
void CheckGpuSchedule(const Schedule& schedule, const Outline& outline);

}  // namespace pbricks::codegen
