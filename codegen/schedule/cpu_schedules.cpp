#include "codegen/schedule/cpu_schedules.hpp"

#include <algorithm>
#include <bit>

#include "ir/analysis/ranges.hpp"

namespace pbricks::codegen {
namespace {

constexpr std::int64_t kLargestCopied = 1000;

struct RegisterTile {
  int vectors;
  int rows;
};

/// How many vectors to keep in flight.
int Vectors(const Target& target, const Traits& traits) {
  if (traits.instructions > 300 || traits.private_bytes > 64 || traits.widest_size > 8 ||
      traits.gathers > 0 || traits.has_atomics)
    return 1;
  // A short loop waits on its own results, so it gains most. Only AVX-512 has registers to spare.
  if (traits.has_loops) return traits.instructions < (target.vector_bytes == 64 ? 80 : 50) ? 4 : 2;
  if (traits.narrowest_size == 1) return 4;
  return 2;
}

bool NeedsOnlyMasks(const Outline& outline) {
  const Traits& traits = outline.traits;
  if (traits.instructions > kLargestCopied) return true;
  if (outline.halo != Halo{}) return false;
  // Beside a loop, mask registers cost nothing, unless the data is interleaved or checks change them.
  const bool masks_are_free =
      outline.target.vector_bytes == 64 && traits.gathers == 0 && !outline.cpu.checks_first;
  return traits.divergent_loops || (masks_are_free && traits.has_loops);
}

/// True for a scatter stream that is only stored to and has a slot for each element, as `out[i]` in a
/// ForEach.
bool ActsAsOutput(const Outline& outline, int parameter) {
  const ir::ParameterUsage& use = outline.usage.parameters[parameter];
  if (outline.kernel.parameters[parameter].kind != ir::ParameterKind::kScatter || !use.stores || use.loads ||
      use.atomics)
    return false;
  const ir::Extents* shape = ir::FindShape(outline.kernel, outline.request.facts, parameter);
  return shape != nullptr && outline.shape_known && shape->Size() == outline.box.Size();
}

bool CanAnchor(const Outline& outline, int parameter) {
  const ir::Parameter& stream = outline.kernel.parameters[parameter];
  const auto size = static_cast<std::uint64_t>(stream.element_size);
  const bool is_output = stream.kind == ir::ParameterKind::kOutput || ActsAsOutput(outline, parameter);
  return is_output && outline.usage.parameters[parameter].stores && std::has_single_bit(size) && size <= 8 &&
         !ir::HasOrderedReduction(outline.kernel);
}

/// The size of the largest output whose stores could bypass the cache, and so need not read it first.
std::int64_t StreamableBytes(const Outline& outline) {
  const ir::Extents* domain = ir::FindShape(outline.kernel, outline.request.facts, ir::kDomain);
  std::int64_t most = 0;
  if (domain == nullptr || outline.usage.has_loops) return most;
  for (const int output : StreamableOutputs(outline))
    most = std::max(most, domain->Size() * outline.kernel.parameters[output].element_size);
  return most;
}

class Proposer {
 public:
  explicit Proposer(const Outline& outline) : outline_(outline) {}

  std::vector<Schedule> Run() && {
    const bool loses_gathers = cpu_.period_traits.irregular < traits_.irregular * cpu_.period;
    if (loses_gathers) OfferPeriods();
    if (!OfferRegisterTiles()) OfferLanes();
    if (!loses_gathers) OfferPeriods();
    // Whether the next kernel would find an output in the cache depends on the machine and on its other
    // users.
    const std::int64_t bytes = StreamableBytes(outline_);
    Schedule other = schedules_.front();
    other.streamed = !other.streamed;
    if (other.block[0] == 0 && bytes > target_.cache_bytes / 8 && bytes / 8 <= target_.cache_bytes)
      schedules_.insert(schedules_.begin() + 1, other);
    return std::move(schedules_);
  }

 private:
  void OfferLanes() {
    const int vectors = Vectors(target_, traits_);
    // Few elements would leave lanes or cores idle.
    const bool are_few = outline_.shape_known && outline_.box.Size() < 4 * native_ * target_.compute_units;
    const bool rows_overlap = cpu_.row_work == ir::RowWork::kOverlapping;
    if (cpu_.row_work == ir::RowWork::kAll || (rows_overlap && are_few)) OfferVectorsAlongRows();
    if (PrefersOneLane()) Offer(1);
    if (LoopsOverFarData() && !traits_.has_math) Offer(WidestStrip(native_ * vectors));
    if (MostlyMovesRecords()) Offer(native_ / 2);
    Offer(FittingLanes(native_ * vectors));
    if (rows_overlap) OfferVectorsAlongRows();
    // Code that mostly gathers is slow to compile for more lanes, and is likelier to gain from fewer.
    if (traits_.gathers * 5 > traits_.instructions && !traits_.has_math) Offer(1);
    if (traits_.instructions * 2 > kCodeBudget) return;
    if (LoopsOverFarData()) Offer(FittingLanes(native_ * vectors)).prefetching = false;
    Offer(FittingLanes(native_ * (vectors == 2 ? 4 : 2)));
    Offer(FittingLanes(native_));
    // Where the processor's gathers are slower than its scalar loads, one lane wins.
    // So it may with a large struct, or one of an odd size, whose members it need not transpose.
    const bool has_records =
        traits_.widest_size >= 32 || (traits_.widest_size > 4 && traits_.widest_size % 4 != 0);
    if (traits_.gathers > 0 || traits_.has_atomics || (has_records && !traits_.has_math)) Offer(1);
  }

  /// Gives each lane one period of x, such as the channels of a pixel.
  void OfferPeriods() {
    const std::int64_t tiles = lengths_[0] / cpu_.period;
    if (cpu_.period == 1 || tiles < native_ || ir::HasOrderedReduction(outline_.kernel)) return;
    const bool has_bytes = cpu_.period_traits.narrowest_size == 1 || traits_.narrowest_size == 1;
    for (const int lanes : {has_bytes ? native_ * 4 : native_, native_}) {
      if (lanes > native_ && tiles % lanes > tiles / 16) continue;
      Schedule& schedule = Offer(lanes);
      schedule = {.workers = schedule.workers,
                  .tile = {cpu_.period, 1, 1},
                  .halo = schedule.halo,
                  .guarded = cpu_.has_guard};
    }
  }

  void OfferVectorsAlongRows() {
    // One lane has no vectors for <cmath>.
    if (!traits_.has_math) Offer(1).run = target_.vector_bytes;
  }

  bool PrefersOneLane() const {
    // Transposing a record's bytes takes far longer than a little arithmetic on them.
    if (traits_.narrow_fields >= 16 && traits_.narrow_fields * 5 > traits_.instructions) return true;
    // A loop that does little but gather, with lanes idle as their trips run out, loses to scalar code.
    if (traits_.divergent_loops && (traits_.gathers - cpu_.row_accesses) * 14 > traits_.instructions)
      return true;
    // So does one that must also transpose its indices and weights, as a padded sparse matrix's does.
    if (cpu_.row_accesses >= 2 && traits_.loops_through_indices && traits_.instructions < 40) return true;
    // Such rows evict each other, unless each line is written whole and never read (prefix sums in place).
    const bool revisits = std::ranges::any_of(
        outline_.usage.parameters, [](const ir::ParameterUsage& use) { return use.loads && use.stores; });
    if (traits_.stores_to_crowded_rows && !traits_.has_math &&
        (revisits || traits_.gathers > cpu_.row_accesses))
      return true;
    // Lanes update memory one at a time, which pays only if they have other work to share.
    return traits_.has_atomics && traits_.instructions < (traits_.has_loops ? 12 : 6) * (traits_.gathers + 1);
  }

  /// Records move 16 bytes at a time, and the widest registers only add shuffles to that ("push", "deposit").
  bool MostlyMovesRecords() const {
    return target_.vector_bytes == 64 && !traits_.has_loops && !traits_.has_math &&
           traits_.instructions < 80 && (traits_.widest_size > 16 || traits_.gathers >= 4);
  }

  /// Wider vectors would idle in a short row, or leave cores without work.
  int FittingLanes(int lanes) const {
    const bool is_line = lengths_[1] == 1 && lengths_[2] == 1;
    const auto idles = [&](int width) { return (width - lengths_[0] % width) % width > lengths_[0] / 6; };
    while (lanes > native_ && (idles(lanes) || (is_line && lanes * 32 > lengths_[0]))) lanes /= 2;
    // A few long rows are better spread over the cores than over lanes.
    while (is_line && cpu_.row_accesses > 0 && lanes > 2 && lanes * target_.compute_units > 2 * lengths_[0])
      lanes /= 2;
    return lanes;
  }

  /// Going down its columns, a strip fetches the whole cache lines at both its edges, so it should be as wide
  /// as still gives each core one ("column-sums").
  int WidestStrip(int lanes) const {
    const auto strips = [&](int width) {
      return (lengths_[0] + width - 1) / width * lengths_[1] * lengths_[2];
    };
    while (lanes > native_ && (strips(lanes) < target_.compute_units || lanes * 4 > lengths_[0])) lanes /= 2;
    return lanes;
  }

  /// True if a long loop reads whole vectors of more data than the caches hold.
  bool LoopsOverFarData() const {
    if (!outline_.shape_known || !outline_.usage.has_long_loops || traits_.gathers > 0) return false;
    return std::ranges::any_of(outline_.request.facts.shapes, [&](const auto& entry) {
      const auto& [parameter, shape] = entry;
      return parameter != ir::kDomain &&
             shape.Size() * outline_.kernel.parameters[parameter].element_size > target_.cache_bytes / 8;
    });
  }

  /// Keeps a block of sums in registers, as a BLAS does. False if the kernel's loops share nothing.
  bool OfferRegisterTiles() {
    const int axis = cpu_.sharing_axis;
    if (axis == 0 || !traits_.tileable || traits_.divergent_loops || ir::HasOrderedReduction(outline_.kernel))
      return false;
    std::vector<RegisterTile> tiles;
    const int wide = target_.vector_bytes == 64 ? 4 : 2;
    for (const RegisterTile tile :
         {RegisterTile{wide, 6}, {wide, 4}, {wide / 2, 8}, {1, 8}, {1, 4}, {wide, 3}, {wide, 2}}) {
      if (tile.rows <= lengths_[axis] && traits_.instructions * tile.vectors * tile.rows <= kCodeBudget)
        tiles.push_back(tile);
    }
    std::ranges::sort(tiles, {}, [&](const RegisterTile& tile) { return Cost(tile); });
    tiles.resize(std::min<std::size_t>(tiles.size(), 3));
    for (const RegisterTile& tile : tiles) {
      Schedule& schedule = Offer(native_ * tile.vectors);
      schedule.tile[axis] = tile.rows;
      schedule.block = {schedule.workers, 1, 1};
      schedule.block[axis] = 512;
      schedule.prefetching = false;
      schedule.masked = lengths_[0] % schedule.workers != 0 || !outline_.shape_known;
      schedule.guarded = cpu_.has_guard;
    }
    return !tiles.empty();
  }

  /// Of an element: its share of the loads, of the idle lanes, and of the rows that are left over.
  double Cost(const RegisterTile& tile) const {
    constexpr double kUntiled = 4;
    const double tiled = 1 + static_cast<double>(tile.vectors + tile.rows) / (tile.vectors * tile.rows);
    if (!outline_.shape_known) return tiled;
    const std::int64_t lanes = native_ * tile.vectors, length = lengths_[cpu_.sharing_axis];
    const std::int64_t padded = (lengths_[0] + lanes - 1) / lanes * lanes;
    return static_cast<double>(padded) *
           (tiled + kUntiled * static_cast<double>(length % tile.rows) / static_cast<double>(length));
  }

  /// Adds what follows from the kernel's use of memory, whatever the lanes.
  Schedule& Offer(int lanes) {
    Schedule& schedule = schedules_.emplace_back();
    schedule.workers = target_.lanes > 0 ? target_.lanes : std::clamp(lanes, 1, 64);
    schedule.halo = outline_.halo;
    schedule.guarded = cpu_.has_guard && !traits_.divergent_loops && traits_.instructions <= kLargestCopied;
    schedule.copying = cpu_.repeats_gathers && schedule.workers > 1;
    // More lanes take shorter runs, which keeps the code's size.
    if (cpu_.row_accesses > 0 && schedule.workers > 1)
      schedule.run = target_.vector_bytes * native_ / std::max(schedule.workers, native_);
    if (cpu_.row_work == ir::RowWork::kSome && schedule.workers == 1) schedule.run = target_.vector_bytes;
    schedule.masked = !schedule.guarded && NeedsOnlyMasks(outline_);
    schedule.retreating = cpu_.checks_first && !schedule.masked && schedule.workers > 1;
    schedule.prefetching =
        outline_.shape_known && traits_.reads_other_rows && !traits_.has_loops &&
        outline_.box.Size() > target_.cache_bytes / 2 / std::max<std::int64_t>(traits_.widest_size, 1);
    schedule.prefetching |= LoopsOverFarData();
    if (traits_.transposed_size > 0) schedule.block = {64, 64, 1};
    if (outline_.usage.has_loops || schedule.block[0] != 0) return schedule;
    schedule.streamed = StreamableBytes(outline_) >= std::max<std::int64_t>(target_.cache_bytes, 1);
    for (int parameter = 0; parameter < std::ssize(outline_.kernel.parameters) && schedule.anchor < 0;
         ++parameter) {
      if (lengths_[0] >= 1024 && CanAnchor(outline_, parameter)) schedule.anchor = parameter;
    }
    return schedule;
  }

  const Outline& outline_;
  const Target& target_ = outline_.target;
  const Traits& traits_ = outline_.traits;
  const CpuTraits& cpu_ = outline_.cpu;
  const ir::Triple& lengths_ = outline_.box.end;
  const int native_ = target_.vector_bytes / (traits_.mostly_double ? 8 : 4);
  std::vector<Schedule> schedules_;
};

}  // namespace

std::vector<Schedule> CpuSchedules(const Outline& outline) { return Proposer(outline).Run(); }

void CheckCpuSchedule(const Schedule& schedule, const Outline& outline) {
  RequireOf(schedule, schedule.workers <= 64, "a CPU has at most 64 lanes");
  RequireOf(schedule, Volume(schedule.tile) == std::ranges::max(schedule.tile),
            "a CPU's tiles extend along one axis");
  RequireOf(
      schedule,
      Volume(schedule.tile) == 1 || (outline.traits.tileable && (schedule.guarded || !outline.cpu.has_guard)),
      "the kernel cannot run in tiles");
  RequireOf(schedule, schedule.halo == Halo{{schedule.halo.low[0]}, {schedule.halo.high[0]}},
            "a CPU's halo lies on x only");
  RequireOf(schedule, schedule.block[0] != 0 || Volume(schedule.tile) == schedule.tile[0],
            "a tile along y or z needs a block");
  RequireOf(schedule, !schedule.retreating || Volume(schedule.tile) == 1, "a tile cannot retreat");
  RequireOf(schedule, schedule.block[0] == 0 || std::ranges::min(schedule.block) > 0, "the block is empty");
  RequireOf(schedule,
            schedule.anchor < 0 || (schedule.anchor < std::ssize(outline.kernel.parameters) &&
                                    CanAnchor(outline, schedule.anchor)),
            "that parameter cannot be an anchor");
}

std::vector<int> StreamableOutputs(const Outline& outline) {
  const ir::Usage& usage = outline.usage;
  std::vector<int> outputs;
  for (int parameter = 0; parameter < std::ssize(usage.parameters) && !outline.request.aliased; ++parameter) {
    if ((usage.parameters[parameter].always_written && !usage.parameters[parameter].loads) ||
        ActsAsOutput(outline, parameter))
      outputs.push_back(parameter);
  }
  return outputs;
}

}  // namespace pbricks::codegen
