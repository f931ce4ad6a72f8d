// Three kinds of loop gain from a team. A product's loop loads the same operands for a row and for a column
// of elements. A loop along a row or a ragged list makes neighbouring threads load from distant addresses.
// And a few elements with long loops leave most of the device idle.
#include "codegen/schedule/team_schedules.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/schedule/sharing.hpp"
#include "ir/passes/collapse.hpp"
#include "ir/passes/guards.hpp"
#include "ir/passes/hoisting.hpp"
#include "ir/passes/lift_updates.hpp"
#include "ir/passes/offsets.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

constexpr int kWorkers = 256;
/// The terms of a chunk: 64 bytes of floats for each worker keep the memory busy (matvec).
constexpr std::int64_t kTermsInChunk = 4096;
/// For each worker of a full compute unit, the first cache holds about so many floats.
constexpr std::int64_t kTripsInCache = 16;
constexpr std::int64_t kUnknownTrips = 1024;
constexpr std::int64_t kShortList = 8;
/// One list of such rows would keep only a few owners busy (sums of segments).
constexpr std::int64_t kLongSparseRow = 128;

std::int64_t FloorPower(std::int64_t value) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}
std::int64_t CeilPower(std::int64_t value) { return FloorPower(2 * value - 1); }

class Proposer {
 public:
  explicit Proposer(const Outline& outline)
      : outline_(outline),
        kernel_(outline.kernel),
        lengths_(outline.box.end),
        workers_(
            static_cast<int>(std::min<std::int64_t>(kWorkers, FloorPower(outline.target.max_group_size)))) {
    const ir::Facts& facts = outline.request.facts;
    KeepInterior(kernel_, facts, outline.box, {});
    guarded_ = outline.guarded && ir::GuardChecks(kernel_).dropped > 0;
    // Of a shape that is not known, take what is typical.
    if (!outline.shape_known) lengths_ = facts.broad ? ir::Triple{1024, 1024, 1} : ir::Triple{8192, 1, 1};
    ir::LiftUpdates(kernel_);
    ir::HoistInvariants(kernel_);
    ir::NormalizeOffsets(kernel_, facts, outline.box);
    ir::CollapseLoops(kernel_);
    ir::HoistInvariants(kernel_);
  }

  TeamSchedules Run() && {
    if (outline_.traits.rows_share_loads && !outline_.flat && CanTile(outline_) && outline_.halo == Halo{})
      ProposeProducts();
    if (found_.list.empty() && (outline_.shape_known || outline_.request.facts.deep)) ProposeLines();
    for (Schedule& schedule : found_.list) schedule.guarded = guarded_;
    return std::move(found_);
  }

 private:
  static std::int64_t TripsOf(const SharedLoop& shared, const ir::Definitions& definitions) {
    return ir::ConstantTrips(shared.parts.counter, definitions).value_or(kUnknownTrips);
  }

  double TeamsOf(const ir::Triple& elements) const {
    double teams = 1;
    for (int axis = 0; axis < 3; ++axis)
      teams *= std::ceil(static_cast<double>(lengths_[axis]) / static_cast<double>(elements[axis]));
    return teams;
  }

  /// How many teams the busiest compute unit gets.
  double RoundsOf(const Schedule& schedule) const {
    const double teams =
        TeamsOf({schedule.tile[0] * schedule.team[0], schedule.tile[1] * schedule.team[1], 1});
    return std::ceil(teams / std::max(outline_.target.compute_units, 1));
  }

  void ProposeProducts() {
    const Sharing sharing = FindSharing(kernel_, 3, true);
    if (sharing.loops.empty()) return;
    const SharedLoop& product = sharing.loops[0];
    const auto along = [&](Axes axes) {
      return std::ranges::count(product.parts.staged, axes,
                                [&](ir::Reg value) { return sharing.axes[value]; });
    };
    std::int64_t bytes = 0;
    for (const ir::Reg value : product.parts.staged) bytes += ir::ByteWidth(kernel_.TypeOf(value));
    if (along(1) == 0 || along(2) == 0 || bytes > 16 || TripsOf(product, ir::Definitions(kernel_)) < 32)
      return;
    std::int64_t sums = 0;
    for (const std::size_t parameter : product.parts.carried)
      sums += ir::ByteWidth(kernel_.TypeOf(product.loop.parameters[parameter]));
    // The two largest that fit the registers and leave enough threads for each compute unit.
    for (const auto& [tile, rows] : {std::pair(ir::Triple{8, 8, 1}, 8),
                                     {{4, 8, 1}, 16},
                                     {{4, 8, 1}, 8},
                                     {{4, 4, 1}, 16},
                                     {{2, 2, 1}, 16}}) {
      const ir::Triple team{16, rows, 1};
      const std::int64_t registers = Volume(tile) * sums / 4;
      const bool fits = registers * rows <= 512 && std::max(tile[0], tile[1]) * bytes <= 128 &&
                        Volume(team) <= workers_ &&
                        Volume(tile) * outline_.traits.instructions <= kCodeBudget &&
                        tile[0] * team[0] < 2 * lengths_[0] && tile[1] * team[1] < 2 * lengths_[1];
      const double threads =
          TeamsOf({tile[0] * team[0], tile[1] * team[1], 1}) * static_cast<double>(Volume(team));
      // The largest tile has too few threads to hide its start and end behind a short loop (distances).
      if (Volume(tile) == 64 && TripsOf(product, ir::Definitions(kernel_)) < 256) continue;
      if (!fits || threads < 224 * outline_.target.compute_units || found_.list.size() == 2) continue;
      // A thread needs as many registers again for its operands and the next chunk's.
      const int resident = rows == 16 ? 2 : registers > 32 ? 3 : 4;
      found_.list.push_back({.workers = 16 * rows,
                             .tile = tile,
                             .team = team,
                             .resident = resident,
                             .shifted = true,
                             .chunk = 16});
    }
    // Smaller teams leave less of the last round idle (min-plus), and end a short loop sooner (distances).
    std::vector<Schedule>& list = found_.list;
    if (list.size() == 2 && list[0].tile == list[1].tile &&
        (TripsOf(product, ir::Definitions(kernel_)) < 256 || 2 * RoundsOf(list[0]) > RoundsOf(list[1])))
      std::swap(list[0], list[1]);
    found_.likely = true;
    if (found_.list.empty() && TripsOf(product, ir::Definitions(kernel_)) >= 256) ProposeSmallProducts();
  }

  /// With too few elements for tiles, small square teams fill the device and get helpers for their loads.
  void ProposeSmallProducts() {
    const std::int64_t most =
        FloorPower(Volume(lengths_) * 9 / 8 / std::max(outline_.target.compute_units, 1));
    for (const std::int64_t wanted : {most, most / 2}) {
      const std::int64_t seats = std::clamp<std::int64_t>(wanted, 16, workers_);
      ir::Triple team{1, 1, 1};
      while (Volume(team) < seats && (team[0] < lengths_[0] || team[1] < lengths_[1]))
        team[team[0] < lengths_[0] && (team[0] <= team[1] || team[1] >= lengths_[1]) ? 0 : 1] *= 2;
      Offer({.workers = workers_, .team = team, .chunk = 256});
    }
  }

  /// How much of a stream each element can have to itself.
  std::int64_t LongestRow() const {
    if (!outline_.shape_known) return kUnknownTrips;
    std::int64_t largest = 0;
    for (const auto& [parameter, shape] : outline_.request.facts.shapes)
      largest = std::max(largest, shape.Size());
    return std::min(largest / Volume(lengths_), kUnknownTrips);
  }

  void ProposeLines() {
    const Axes spanned = AxesOf(lengths_);
    const Sharing sharing = FindSharing(kernel_, spanned, false);
    const ir::Definitions definitions(kernel_);
    const std::int64_t units = std::max(outline_.target.compute_units, 1);
    const std::int64_t elements = Volume(lengths_);
    // Without shapes, a large stream that is gathered from says nothing of how long the loops are.
    const bool few = elements < 512 * units && (outline_.shape_known || outline_.traits.gathers == 0);
    std::int64_t trips = 0, term_bytes = 0;
    bool packed = false, along_trips = false, is_light = true, rounds = false, is_free = true;
    for (const SharedLoop& shared : sharing.loops) {
      const ir::LoopTerms& parts = shared.parts;
      const bool has_rows = outline_.traits.gathers > 0 && RunsAlongTrips(sharing, shared, spanned);
      const std::int64_t guess = has_rows && !shared.packed ? LongestRow() : kUnknownTrips;
      trips = std::max(trips, ir::ConstantTrips(parts.counter, definitions).value_or(guess));
      std::int64_t bytes = 0;
      for (const ir::Reg value : parts.staged)
        bytes += sharing.axes[value] == spanned ? ir::ByteWidth(kernel_.TypeOf(value)) : 0;
      term_bytes = std::max(term_bytes, bytes);
      packed = packed || shared.packed;
      along_trips = along_trips || has_rows;
      rounds = rounds || (!shared.ragged && HasFloatingSums(kernel_, shared));
      is_free = is_free && parts.joins && !shared.ragged && !HasFloatingSums(kernel_, shared);
      // Many lists that all start at one place are the short rows of a table (lennard-jones).
      const bool is_table =
          shared.ragged && !shared.packed && !few && !ir::ConstantTrips(parts.counter, definitions);
      // The owners add while their helpers wait, so many sums are better left to lone threads, if those can
      // keep the device busy (gradient-n-body).
      const bool is_crowded = !has_rows && parts.carried.size() > 8 && elements >= 256 * units;
      is_light = is_light && !is_table && !is_crowded && !ir::Uses(parts.rest, Op::kLoop) &&
                 ir::CountInstructions(parts.rest) <= ir::CountInstructions(parts.terms);
    }
    if (trips < (along_trips ? 16 : 32) || (!along_trips && !few)) return;
    found_.likely = is_light && (along_trips || trips >= 256);
    // Neighbouring seats fill a sector between them where the trips do not.
    const std::int64_t least = along_trips || sharing.loops[0].parts.accesses.empty() ? 1 : 8;
    const std::int64_t filling = std::max(FloorPower(2 * elements / (3 * units)), least);
    if (packed) {
      // Each trip searches for its owner, which costs more than short lists lose in the cache (edge-flux).
      found_.likely = found_.likely && (few || LongestRow() > kShortList);
      // A chunk of long rows keeps only one or two owners busy, so many teams must run at once.
      OfferLines(FloorPower(elements / (8 * units)), 4 * workers_);
      if (!outline_.shape_known || LongestRow() < kLongSparseRow) return;
      const std::int64_t seats = std::min<std::int64_t>(filling, 32);
      OfferLines(seats, kTermsInChunk / 2 / seats);
      found_.list.back().abreast = true;
      std::ranges::reverse(found_.list);
      return;
    }
    // Rows that several loops read must stay in the cache meanwhile (softmax).
    const std::int64_t wanted =
        std::max<std::int64_t>(sharing.loops.size() > 1 ? 8 : 32, kTermsInChunk / CeilPower(trips));
    const std::int64_t seats = std::min(filling, wanted);
    const std::int64_t fewer = std::max(seats / 2, least);
    const std::int64_t terms = sharing.loops.size() > 1 ? kTermsInChunk / 2 : kTermsInChunk;
    // Wider terms would leave room for fewer teams (variances of columns, padded sparse rows).
    if (term_bytes > 4) OfferLines(seats, std::min(terms / seats, CeilPower(trips)) / 2);
    OfferLines(seats, std::min(terms / seats, CeilPower(trips)));
    OfferLines(fewer, std::min(terms / fewer, CeilPower(trips)));
    OfferLines(fewer, std::min(terms / fewer, CeilPower(trips)) / 2);
    // Few teams keep the memory busy only if they are large (maxima of columns).
    if (is_free && trips >= kTermsInChunk && elements < seats * units) {
      found_.list.back() = found_.list.front();
      found_.list.front().workers = static_cast<int>(FloorPower(outline_.target.max_group_size));
    }
    // Another schedule would add in another order, so none competes.
    if (!rounds || !found_.likely || !outline_.shape_known || outline_.request.math != MathMode::kFast)
      return;
    found_.list.resize(1);
    found_.list[0].reordered = true;
    found_.list[0].resident = 0;
    const bool starves = elements < 2 * seats * units;
    if (starves) found_.list[0].workers = static_cast<int>(FloorPower(outline_.target.max_group_size));
    if (starves || !along_trips || sharing.loops.size() == 1) return;
    // With many workers to a row, few rows are under way, and a later loop finds its row in the first cache
    // (layernorm).
    ir::Triple& team = found_.list[0].team;
    while (team[0] > 1 && Volume(team) * trips > kTripsInCache * workers_) team[0] /= 2;
  }

  void OfferLines(std::int64_t seats, std::int64_t chunk) {
    Schedule schedule{.workers = workers_, .chunk = static_cast<int>(chunk)};
    seats = std::min<std::int64_t>(seats, workers_);
    for (int axis = 0; axis < 3; ++axis) {
      schedule.team[axis] = std::min(seats, CeilPower(lengths_[axis]));
      seats /= schedule.team[axis];
    }
    Offer(schedule);
  }

  void Offer(Schedule schedule) {
    // Unless told that few teams will come, the assembler saves registers by waiting for each load
    // (column-sums).
    const double teams = TeamsOf(schedule.team) / std::max(outline_.target.compute_units, 1);
    if (teams <= 2 && outline_.shape_known) schedule.resident = teams <= 1 ? 1 : 2;
    found_.list.push_back(schedule);
  }

  const Outline& outline_;
  ir::Kernel kernel_;
  ir::Triple lengths_;
  int workers_;
  bool guarded_ = false;
  TeamSchedules found_;
};

}  // namespace

TeamSchedules ProposeSharedLoops(const Outline& outline) {
  const ir::Facts& facts = outline.request.facts;
  if (!outline.shape_known && !facts.broad && !facts.deep) return {};
  if (!outline.traits.has_loops || outline.traits.instructions > kCodeBudget / 4 || !CanCooperate(outline))
    return {};
  return Proposer(outline).Run();
}

bool CanCooperate(const Outline& outline) {
  // The one such device that we know is PoCL. It runs a team on one core, and can miscompile these barriers.
  if (outline.target.sub_group_size == 1) return false;
  const ir::Kernel& kernel = outline.kernel;
  return !outline.request.aliased && !ir::HasOrderedReduction(kernel) && ir::CanTile(kernel, true) &&
         !ir::Uses(kernel.body, Op::kFence) && (ir::FaultsBeforeWriting(kernel) || ir::IsRepeatable(kernel));
}

bool CanTile(const Outline& outline) {
  const Traits& traits = outline.traits;
  return traits.tileable || traits.tileable_with_retry;
}

}  // namespace pbricks::codegen
