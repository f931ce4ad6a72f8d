#include "codegen/schedule/cpu_schedules.hpp"

#include <algorithm>
#include <bit>

#include "ir/analysis/ranges.hpp"

namespace pbricks::codegen {
namespace {

constexpr std::int64_t kLargestCopied = 1000;

/// How many vectors to keep in flight.
int Vectors(const Target& target, const Traits& traits) {
  if (traits.instructions > 300 || traits.private_bytes > 64 || traits.gathers > 0 || traits.has_atomics)
    return 1;
  // A short loop waits on its own results, so it gains most. Only AVX-512 has registers to spare.
  if (traits.has_loops) return traits.instructions < (target.vector_bytes == 64 ? 80 : 50) ? 4 : 2;
  if (traits.narrowest_size == 1) return 4;
  return 2;
}

bool NeedsOnlyMasks(const Target& target, const Traits& traits, const Halo& halo) {
  if (traits.instructions > kLargestCopied) return true;
  if (halo != Halo{}) return false;
  // Beside a loop, mask registers cost nothing, unless the data is interleaved.
  const bool masks_are_free = target.vector_bytes == 64 && traits.gathers == 0;
  return traits.divergent_loops || (masks_are_free && traits.has_loops);
}

bool CanAnchor(const Outline& outline, int parameter) {
  const ir::Parameter& stream = outline.kernel.parameters[parameter];
  const auto size = static_cast<std::uint64_t>(stream.element_size);
  return stream.kind == ir::ParameterKind::kOutput && outline.usage.parameters[parameter].stores &&
         std::has_single_bit(size) && size <= 8 && !ir::HasOrderedReduction(outline.kernel);
}

/// Outputs too large to stay in the cache need not be read into it first.
bool OutgrowsCache(const Outline& outline) {
  const ir::Extents* domain = ir::FindShape(outline.kernel, outline.request.facts, ir::kDomain);
  return domain != nullptr &&
         std::ranges::any_of(StreamableOutputs(outline.usage, outline.request), [&](int output) {
           return domain->Size() * outline.kernel.parameters[output].element_size >=
                  outline.target.cache_bytes;
         });
}

/// Adds what follows from the kernel's use of memory, whatever the lanes.
Schedule WithMemoryChoices(Schedule schedule, const Outline& outline) {
  const Traits& traits = outline.traits;
  schedule.halo = outline.halo;
  schedule.masked = NeedsOnlyMasks(outline.target, traits, outline.halo);
  schedule.prefetching =
      outline.shape_known && traits.reads_other_rows && !traits.has_loops &&
      outline.box.Size() > outline.target.cache_bytes / 2 / std::max<std::int64_t>(traits.widest_size, 1);
  if (outline.usage.has_loops || schedule.block[0] != 0) return schedule;
  schedule.streamed = OutgrowsCache(outline);
  for (int parameter = 0; parameter < std::ssize(outline.kernel.parameters) && schedule.anchor < 0;
       ++parameter) {
    if (outline.box.Length(0) >= 1024 && CanAnchor(outline, parameter)) schedule.anchor = parameter;
  }
  return schedule;
}

}  // namespace

std::vector<Schedule> CpuSchedules(const Outline& outline) {
  const Target& target = outline.target;
  const Traits& traits = outline.traits;
  const ir::Triple& lengths = outline.box.end;
  const int native = target.vector_bytes / (traits.mostly_double ? 8 : 4);
  std::vector<Schedule> schedules;
  const auto offer = [&](int lanes, std::int64_t rows = 1) {
    // Wider vectors would idle in a short row, or leave cores without work.
    while (lanes > native &&
           (lanes > lengths[0] || (lengths[1] == 1 && lengths[2] == 1 && lanes * 32 > lengths[0])))
      lanes /= 2;
    Schedule schedule{.workers = target.lanes > 0 ? target.lanes : std::clamp(lanes, 1, 64),
                      .tile = {1, rows, 1}};
    if (rows > 1) {
      schedule.block = {schedule.workers, 512, 1};
    } else if (traits.transposed_size > 0) {
      schedule.block = {64, 64, 1};
    }
    schedules.push_back(WithMemoryChoices(schedule, outline));
  };
  const int vectors = Vectors(target, traits);
  const bool register_tile = outline.shape_known && traits.tileable && traits.rows_share_loads &&
                             !traits.divergent_loops && lengths[1] >= 12 &&
                             traits.instructions * 24 <= kCodeBudget;
  if (register_tile) {
    const int wide = target.vector_bytes == 64 ? 4 : 2;
    offer(native * wide, 6);
    offer(native * wide, 4);
    offer(native * wide / 2, 8);
    return schedules;
  }
  // A loop that does little but gather, with lanes idle as their trips run out, loses to scalar code.
  if (traits.divergent_loops && traits.gathers * 14 > traits.instructions) offer(1);
  // Lanes update a table one at a time, which pays only if they have other work to share.
  if (traits.updates_tables && traits.instructions < 12) offer(1);
  offer(native * vectors);
  if (traits.instructions * 2 > kCodeBudget) return schedules;
  offer(native * (vectors == 2 ? 4 : 2));
  offer(native);
  // Where the processor's gathers are slower than its scalar loads, one lane wins.
  if (traits.gathers > 0 || traits.has_atomics) offer(1);
  return schedules;
}

void CheckCpuSchedule(const Schedule& schedule, const Outline& outline) {
  RequireOf(schedule, schedule.workers <= 64, "a CPU has at most 64 lanes");
  RequireOf(schedule, schedule.tile[0] == 1 && schedule.tile[2] == 1, "a CPU's tiles extend along y only");
  RequireOf(schedule, schedule.tile[1] == 1 || outline.traits.tileable, "the kernel cannot run in tiles");
  RequireOf(schedule, schedule.halo == Halo{{schedule.halo.low[0]}, {schedule.halo.high[0]}},
            "a CPU's halo lies on x only");
  RequireOf(schedule, schedule.block[0] == 0 || std::ranges::min(schedule.block) > 0, "the block is empty");
  RequireOf(schedule,
            schedule.anchor < 0 || (schedule.anchor < std::ssize(outline.kernel.parameters) &&
                                    CanAnchor(outline, schedule.anchor)),
            "that parameter cannot be an anchor");
}

std::vector<int> StreamableOutputs(const ir::Usage& usage, const Request& request) {
  std::vector<int> outputs;
  for (int parameter = 0; parameter < std::ssize(usage.parameters) && !request.aliased; ++parameter) {
    if (usage.parameters[parameter].always_written && !usage.parameters[parameter].loads)
      outputs.push_back(parameter);
  }
  return outputs;
}

}  // namespace pbricks::codegen
