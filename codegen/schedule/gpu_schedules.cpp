#include "codegen/schedule/gpu_schedules.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/schedule/team_schedules.hpp"

namespace pbricks::codegen {
namespace {

/// How many consecutive elements of that size fill whole 16-byte accesses.
std::int64_t WideRun(std::int64_t size) {
  const std::int64_t run = 16 / std::gcd(std::max<std::int64_t>(size, 1), std::int64_t{16});
  return size > 0 && run * size <= 64 ? run : 1;
}

/// The schedules in which each thread works alone.
std::vector<Schedule> LoneSchedules(const Outline& outline) {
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
    // A partial tile's elements would go through their loops one after another.
    const bool shifted =
        traits.has_loops && outline.halo == Halo{} && outline.shape_known &&
        (lengths[0] % tile[0] != 0 || lengths[1] % tile[1] != 0 || lengths[2] % tile[2] != 0);
    schedules.push_back({.workers = workers,
                         .tile = tile,
                         .halo = elements() > 1 ? outline.halo : Halo{},
                         .team = {team_width, workers / team_width, 1},
                         .shifted = shifted});
  };
  const std::int64_t run = WideRun(traits.widest_size);
  if (!may_tile || !CanTile(outline) || traits.divergent_loops || traits.has_atomics) {
    // Elements that are close in two axes tend to loop alike.
    offer({1, 1, 1}, traits.divergent_loops && traits.instructions < 1000 && traits.gathers == 0 ? 8 : 64);
    offer({1, 1, 1}, 32, traits.gathers > 0 ? 512 : 128);
  } else if (traits.planes_share_loads && lengths[2] > 1) {
    offer({run, 1, 8}, 32, 128);
    offer({run, 2, 8}, 32, 128);
    offer({2 * run, 1, 8}, 16, 128);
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
  // A tile's registers can cost more threads than it gains, so one element a thread always competes.
  offer({1, 1, 1}, 64);
  return schedules;
}

}  // namespace

std::vector<Schedule> GpuSchedules(const Outline& outline) {
  std::vector<Schedule> lone = LoneSchedules(outline);
  TeamSchedules teams = ProposeSharedLoops(outline);
  if (!teams.list.empty() && teams.list[0].reordered) return teams.list;
  const int workers = std::min(lone[0].workers, 128);
  if (teams.list.empty() && CanCooperate(outline) && outline.box.Length(0) >= workers &&
      lone[0].tile[0] == 1 && !CoalescibleOutputs(outline, workers).empty())
    teams = {{{.workers = workers, .team = {workers, 1, 1}, .coalesced = true}}, !outline.traits.has_loops};
  lone.insert(teams.likely ? lone.begin() : lone.begin() + 1, teams.list.begin(), teams.list.end());
  return lone;
}

void CheckGpuSchedule(const Schedule& schedule, const Outline& outline) {
  RequireOf(schedule, schedule.workers <= outline.target.max_group_size, "the device's teams are smaller");
  RequireOf(schedule, schedule.team[0] > 0, "a GPU needs the shape of a team");
  RequireOf(schedule, Volume(schedule.tile) == 1 || CanTile(outline), "the kernel cannot run in tiles");
  RequireOf(schedule, !schedule.shifted || !outline.traits.has_atomics, "tiles with atomics cannot overlap");
  RequireOf(schedule, !schedule.reordered || outline.request.math == MathMode::kFast,
            "only Math::kFast reorders sums");
  if (!schedule.Cooperates()) return;
  RequireOf(schedule, CanCooperate(outline), "the kernel's elements cannot cooperate");
  RequireOf(schedule, schedule.halo == Halo{}, "a team that cooperates has no halo");
  RequireOf(schedule,
            std::has_single_bit(static_cast<std::uint64_t>(Volume(schedule.team))) &&
                Volume(schedule.team) <= schedule.workers,
            "the team's tiles must be a power of two, and no more than its workers");
  RequireOf(schedule, schedule.chunk == 0 || std::has_single_bit(static_cast<unsigned>(schedule.chunk)),
            "the chunk must be a power of two");
  for (int axis = 0; axis < 3; ++axis)
    RequireOf(schedule, schedule.team[axis] == 1 || outline.box.Length(axis) > 1,
              "the team extends along an axis that the domain lacks");
  RequireOf(schedule,
            !schedule.coalesced ||
                (schedule.team[0] == schedule.workers && Volume(schedule.tile) == 1 && schedule.chunk == 0),
            "to coalesce, a team must be one row of single elements");
}

std::vector<int> CoalescibleOutputs(const Outline& outline, int workers) {
  std::vector<int> outputs;
  std::int64_t room = outline.target.group_memory / 4;
  for (int parameter = 0; parameter < std::ssize(outline.usage.parameters); ++parameter) {
    const ir::ParameterUsage& use = outline.usage.parameters[parameter];
    const std::int64_t size = outline.kernel.parameters[parameter].element_size;
    // One access of 16 bytes, or two, fill their sectors well enough (push).
    const bool is_scattered = size > 32 || !std::has_single_bit(static_cast<std::uint64_t>(size));
    if (!use.always_written || !use.own_element || use.loads || use.atomics || !is_scattered ||
        size * workers > room)
      continue;
    room -= size * workers;
    outputs.push_back(parameter);
  }
  return outputs;
}

ir::Triple TileGranule(const Schedule& schedule, const ir::Box& box, bool shape_known) {
  ir::Triple granule = schedule.tile;
  for (int axis = 0; axis < 3 && schedule.shifted; ++axis)
    granule[axis] = shape_known ? std::gcd(granule[axis], box.Length(axis)) : 1;
  return granule;
}

}  // namespace pbricks::codegen
