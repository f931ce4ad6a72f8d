#include "codegen/schedule/gpu_schedules.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "codegen/schedule/team_schedules.hpp"

namespace pbricks::codegen {
namespace {

/// How many consecutive elements of that size fill whole 16-byte accesses.
std::int64_t WideRun(std::int64_t size) {
  const std::int64_t run = 16 / std::gcd(std::max<std::int64_t>(size, 1), std::int64_t{16});
  return size > 0 && run * size <= 64 ? run : 1;
}

/// Proposes the schedules in which each thread works alone.
class LoneProposer {
 public:
  explicit LoneProposer(const Outline& outline)
      : outline_(outline),
        traits_(outline.traits),
        lengths_(outline.box.end),
        run_(std::min(WideRun(traits_.widest_size),
                      WideRun(traits_.widest_step > 0 ? traits_.widest_step : 1))) {}

  std::vector<Schedule> Run() && {
    if (!CanTile(outline_) || traits_.divergent_loops || traits_.has_atomics) {
      OfferSingles();
    } else if (outline_.shape_known || outline_.flat) {
      OfferTiles();
    } else if (outline_.request.facts.broad && !ir::HasOrderedReduction(outline_.kernel) &&
               (traits_.reads_other_rows || traits_.rows_share_loads)) {
      // Rows of unknown width allow no wide accesses, so a tile extends along x only as far as a word.
      Offer({traits_.widest_size == 1 ? 2 : 1, 4, 1}, 64);
    }
    // A tile's registers can cost more threads than it gains, so one element a thread always competes.
    Offer({1, 1, 1}, 64);
    return std::move(schedules_);
  }

 private:
  void OfferSingles() {
    // Large teams keep more of what their threads gather in one cache (csr, lennard-jones).
    if (traits_.divergent_loops && traits_.gathers > 0 && outline_.shape_known && ElementsPerUnit() >= 2048)
      Offer({1, 1, 1}, 32, 512);
    // Elements that are close in two axes tend to loop alike.
    Offer({1, 1, 1}, traits_.divergent_loops && traits_.instructions < 1000 && traits_.gathers == 0 ? 8 : 64);
    Offer({1, 1, 1}, 32, traits_.gathers > 0 ? 512 : 128);
  }

  void OfferTiles() {
    if (traits_.planes_share_loads && lengths_[2] > 1) {
      // Most of these instructions are shared within the tile (conv-layer).
      budget_ *= 4;
      Offer({run_, 2, 8}, 32, 128);
      Offer({run_, 1, 8}, 32, 128);
    } else if (traits_.rows_share_loads && lengths_[1] > 1) {
      Offer({2 * run_, 8, 1}, 16, 128);
      Offer({run_, 8, 1}, 32, 128);
    } else if (traits_.transposed_size > 0) {
      const std::int64_t rows = WideRun(traits_.transposed_size);
      Offer({run_, rows, 1}, 8);
      Offer({run_, rows, 1}, 16);
      Offer({run_, 2 * rows, 1}, 8, 128);
    } else if (!traits_.has_loops && lengths_[1] > 1 && lengths_[0] % run_ != 0) {
      // Most rows start between two wide accesses, and a long run of narrow ones would take five times as
      // long.
      const std::int64_t word = std::max<std::int64_t>(4 / traits_.widest_size, 1);
      Offer({std::max(std::gcd(run_, lengths_[0]), word), 4, 1}, 32);
      Offer({2, 4, 1}, 64);
      Offer({run_, 2, 1}, 32);
    } else if (traits_.reads_other_rows && lengths_[1] > 1) {
      // Two rows of a long kernel on bytes take more registers than their shared loads are worth (median).
      if (run_ * traits_.instructions > kCodeBudget / 4) Offer({run_, 1, 1}, 32);
      Offer({run_, 2, 1}, 32);
      Offer({run_, 1, 1}, 32);
      Offer({std::min<std::int64_t>(run_, 4), 8, 1}, 64, 128);
    } else if (traits_.has_loops) {
      // A tile shares what its loop loads, if there are threads to spare (kmeans and filters, but not
      // n-body).
      const bool is_plain = traits_.gathers == 0 && !traits_.has_math && traits_.instructions < 100;
      if ((traits_.gathers == 0 && !is_plain) || !outline_.shape_known || ElementsPerUnit() < 4096)
        Offer({1, 1, 1}, 64);
      if (is_plain) Offer({run_, 1, 1}, 64, 128);
      Offer({2, 1, 1}, 64, 128);
    } else {
      Offer({run_, 1, 1}, 64);
      Offer({run_, 1, 1}, 64, 128);
    }
  }

  double ElementsPerUnit() const {
    if (outline_.target.compute_units == 0) return HUGE_VAL;
    return static_cast<double>(lengths_[0]) * static_cast<double>(lengths_[1]) *
           static_cast<double>(lengths_[2]) / outline_.target.compute_units;
  }

  void Offer(ir::Triple tile, std::int64_t team_width, int workers = 256) {
    for (int axis = 0; axis < 3; ++axis) {
      while (tile[axis] > 1 && tile[axis] * 4 > lengths_[axis]) tile[axis] /= 2;
    }
    // A tile must leave enough threads to fill the device.
    while (Volume(tile) > 1 &&
           (Volume(tile) * traits_.instructions > budget_ || Volume(tile) * traits_.private_bytes > 256 ||
            ElementsPerUnit() < 256.0 * static_cast<double>(Volume(tile)))) {
      tile[tile[1] > 1 ? 1 : tile[2] > 1 ? 2 : 0] /= 2;
    }
    workers = std::min(
        workers, static_cast<int>(std::bit_floor(static_cast<unsigned>(outline_.target.max_group_size))));
    // A few elements that loop are spread over all compute units.
    while (workers > 64 && traits_.has_loops &&
           ElementsPerUnit() < 2.0 * workers * static_cast<double>(Volume(tile)))
      workers /= 2;
    team_width = std::min<std::int64_t>(team_width, workers);
    Schedule& schedule = schedules_.emplace_back(
        Schedule{.workers = workers, .tile = tile, .team = {team_width, workers / team_width, 1}});
    if (Volume(tile) == 1) return;
    schedule.halo = outline_.halo;
    schedule.guarded = outline_.guarded;
    // A partial tile's elements would go through their loops one after another.
    for (int axis = 0; axis < 3 && traits_.has_loops && outline_.halo == Halo{} &&
                       !ir::HasOrderedReduction(outline_.kernel);
         ++axis)
      schedule.shifted = schedule.shifted || lengths_[axis] % tile[axis] != 0;
  }

  const Outline& outline_;
  const Traits& traits_;
  ir::Triple lengths_;
  std::int64_t run_;
  std::int64_t budget_ = kCodeBudget;
  std::vector<Schedule> schedules_;
};

}  // namespace

std::vector<Schedule> GpuSchedules(const Outline& outline) {
  std::vector<Schedule> lone = LoneProposer(outline).Run();
  TeamSchedules teams = ProposeSharedLoops(outline);
  if (!teams.list.empty() && teams.list[0].reordered) return teams.list;
  const int workers = std::min(lone[0].workers, 128);
  if (teams.list.empty() && CanCooperate(outline) && (outline.shape_known || outline.flat) &&
      outline.box.Length(0) >= workers && lone[0].tile[0] == 1 &&
      !CoalescibleOutputs(outline, workers).empty())
    teams = {{{.workers = workers, .team = {workers, 1, 1}, .coalesced = true}}, !outline.traits.has_loops};
  // Each rival costs a compilation, and these seldom come close.
  if (teams.likely && lone.size() > 2) lone.erase(lone.begin() + 1, lone.end() - 1);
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
  RequireOf(schedule, !schedule.guarded || Volume(schedule.tile) > 1 || schedule.Cooperates(),
            "only a tile or a team has a guard");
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
