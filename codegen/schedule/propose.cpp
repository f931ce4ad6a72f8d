#include "codegen/schedule/propose.hpp"

#include <algorithm>
#include <bit>

#include "codegen/schedule/cpu_schedules.hpp"
#include "codegen/schedule/gpu_schedules.hpp"

namespace pbricks::codegen {

constexpr std::size_t kMostProposals = 8;

std::vector<Schedule> ProposeSchedules(const Outline& outline) {
  std::vector<Schedule> distinct;
  for (const Schedule& schedule :
       outline.target.isa == Isa::kCpu ? CpuSchedules(outline) : GpuSchedules(outline)) {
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
  for (int axis = 0; axis < 3; ++axis)
    RequireOf(schedule, schedule.tile[axis] <= outline.box.Length(axis),
              "the tile is larger than the domain");
  outline.target.isa == Isa::kCpu ? CheckCpuSchedule(schedule, outline) : CheckGpuSchedule(schedule, outline);
}

}  // namespace pbricks::codegen
