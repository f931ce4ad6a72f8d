#include "codegen/schedule/propose.hpp"

#include <algorithm>
#include <bit>

#include "codegen/schedule/cpu_schedules.hpp"
#include "codegen/schedule/gpu_schedules.hpp"

namespace pbricks::codegen {

constexpr std::size_t kMostProposals = 8;

namespace {

std::vector<Schedule> SchedulesOf(const Outline& outline) {
  return outline.target.isa == Isa::kCpu ? CpuSchedules(outline) : GpuSchedules(outline);
}

/// Padding pays only for tiles that share their loads.
std::vector<Schedule> PaddedSchedules(const Outline& padded) {
  std::vector<Schedule> schedules;
  if (padded.traits.rows_share_loads) schedules = SchedulesOf(padded);
  std::erase_if(schedules, [](const Schedule& schedule) { return schedule.tile[1] == 1; });
  schedules.resize(std::min<std::size_t>(schedules.size(), 2));
  for (Schedule& schedule : schedules) schedule.padded = true;
  return schedules;
}

}  // namespace

std::vector<Schedule> ProposeSchedules(const Outline& outline, const std::optional<Outline>& padded) {
  std::vector<Schedule> all = padded ? PaddedSchedules(*padded) : std::vector<Schedule>{};
  std::ranges::copy(SchedulesOf(outline), std::back_inserter(all));
  std::vector<Schedule> distinct;
  for (const Schedule& schedule : all) {
    if (std::ranges::find(distinct, schedule) == distinct.end()) distinct.push_back(schedule);
  }
  distinct.resize(std::min(distinct.size(), kMostProposals));
  return distinct;
}

void CheckNumbers(const Schedule& schedule) {
  RequireOf(schedule, std::has_single_bit(static_cast<unsigned>(schedule.workers)),
            "workers must be a power of two");
  RequireOf(schedule, std::ranges::min(schedule.tile) >= 1 && Volume(schedule.tile) <= 1024,
            "a tile has from 1 to 1024 elements");
}

void CheckSchedule(const Schedule& schedule, const Outline& outline) {
  CheckNumbers(schedule);
  RequireOf(schedule, !schedule.padded || Volume(schedule.tile) > 1, "only a tile is padded");
  for (int axis = 0; axis < 3; ++axis)
    RequireOf(schedule, schedule.tile[axis] <= outline.box.Length(axis),
              "the tile is larger than the domain");
  outline.target.isa == Isa::kCpu ? CheckCpuSchedule(schedule, outline) : CheckGpuSchedule(schedule, outline);
}

}  // namespace pbricks::codegen
