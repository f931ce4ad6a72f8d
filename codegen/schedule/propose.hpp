#pragma once

#include <vector>

#include "codegen/schedule/outline.hpp"

namespace pbricks::codegen {

/// The distinct schedules worth timing, the likeliest first. There are at most 8.
/// `padded` is the outline of PaddedKernel, if there is one.
std::vector<Schedule> ProposeSchedules(const Outline& outline, const std::optional<Outline>& padded);

/// Throws InvalidSchedule for what no kernel could run with.
void CheckNumbers(const Schedule& schedule);

/// Throws InvalidSchedule unless the kernel can run so. The outline's halo must be the schedule's.
void CheckSchedule(const Schedule& schedule, const Outline& outline);

}  // namespace pbricks::codegen
