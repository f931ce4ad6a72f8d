#pragma once

#include <vector>

#include "codegen/schedule/outline.hpp"

namespace pbricks::codegen {

/// The schedules worth timing on a GPU, the likeliest first. Some may be equal.
std::vector<Schedule> GpuSchedules(const Outline& outline);

/// The part of CheckSchedule that is a GPU's own.
void CheckGpuSchedule(const Schedule& schedule, const Outline& outline);

/// The outputs whose stores Schedule::coalesced sends through the memory of a team of `workers`.
std::vector<int> CoalescibleOutputs(const Outline& outline, int workers);

/// Workload::granule, for a domain that is walked as `box`.
ir::Triple TileGranule(const Schedule& schedule, const ir::Box& box, bool shape_known);

}  // namespace pbricks::codegen
