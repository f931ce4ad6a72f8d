#include "codegen/schedule/gpu_schedules.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace pbricks::codegen {
namespace {

/// How many consecutive elements of that size fill whole 16-byte accesses.
std::int64_t WideRun(std::int64_t size) {
  const std::int64_t run = 16 / std::gcd(std::max<std::int64_t>(size, 1), std::int64_t{16});
  return size > 0 && run * size <= 64 ? run : 1;
}

}  // namespace

std::vector<Schedule> GpuSchedules(const Outline& outline) {
  const Target& target = outline.target;
  const Traits& traits = outline.traits;
  const ir::Triple& lengths = outline.box.end;
  const bool may_tile = outline.shape_known || outline.flat;
  std::vector<Schedule> schedules;
  const auto offer = [&](ir::Triple tile, std::int64_t team_width, int workers = 256) {
    for (int axis = 0; axis < 3; ++axis) {
      while (tile[axis] > 1 && tile[axis] * 4 > lengths[axis]) tile[axis] /= 2;
    }
    const auto elements = [&] { return tile[0] * tile[1] * tile[2]; };
    const double size =
        static_cast<double>(lengths[0]) * static_cast<double>(lengths[1]) * static_cast<double>(lengths[2]);
    // A tile must leave enough threads to fill the device.
    while (elements() > 1 &&
           (elements() * traits.instructions > kCodeBudget || elements() * traits.private_bytes > 256 ||
            size < 256.0 * static_cast<double>(target.compute_units * elements()))) {
      tile[tile[1] > 1 ? 1 : tile[2] > 1 ? 2 : 0] /= 2;
    }
    workers =
        std::min(workers, static_cast<int>(std::bit_floor(static_cast<unsigned>(target.max_group_size))));
    team_width = std::min<std::int64_t>(team_width, workers);
    schedules.push_back({.workers = workers,
                         .tile = tile,
                         .halo = elements() > 1 ? outline.halo : Halo{},
                         .team = {team_width, workers / team_width, 1}});
  };
  const std::int64_t run = WideRun(traits.widest_size);
  if (!may_tile || !(traits.tileable || traits.tileable_with_retry) || traits.divergent_loops ||
      traits.has_atomics) {
    // Elements that are close in two axes tend to loop alike.
    offer({1, 1, 1}, traits.divergent_loops && traits.instructions < 1000 && traits.gathers == 0 ? 8 : 64);
    offer({1, 1, 1}, 32, traits.gathers > 0 ? 512 : 128);
  } else if (traits.rows_share_loads && lengths[1] > 1) {
    offer({2 * run, 8, 1}, 16, 128);
    offer({2 * run, 8, 1}, 8, 128);
    offer({run, 8, 1}, 32, 128);
  } else if (traits.transposed_size > 0) {
    const std::int64_t rows = WideRun(traits.transposed_size);
    offer({run, rows, 1}, 8);
    offer({run, rows, 1}, 16);
    offer({run, 2 * rows, 1}, 8, 128);
  } else if (traits.reads_other_rows && lengths[1] > 1) {
    offer({run, 2, 1}, 32);
    offer({run, 1, 1}, 32);
    offer({std::min<std::int64_t>(run, 4), 8, 1}, 64, 128);
  } else if (traits.has_loops) {
    offer({1, 1, 1}, 64);
    offer({2, 1, 1}, 64, 128);
  } else {
    offer({run, 1, 1}, 64);
    offer({run, 1, 1}, 64, 128);
  }
  // A tile's registers can cost more threads than its wide accesses gain.
  if (traits.has_math || traits.instructions > 150) offer({1, 1, 1}, 64);
  return schedules;
}

void CheckGpuSchedule(const Schedule& schedule, const Outline& outline) {
  RequireOf(schedule, schedule.workers <= outline.target.max_group_size, "the device's teams are smaller");
  RequireOf(schedule, schedule.team[0] > 0, "a GPU needs the shape of a team");
  RequireOf(schedule,
            Volume(schedule.tile) == 1 || outline.traits.tileable || outline.traits.tileable_with_retry,
            "the kernel cannot run in tiles");
}

}  // namespace pbricks::codegen
