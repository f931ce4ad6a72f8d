#include "codegen/dispatch.hpp"

#include <algorithm>
#include <bit>

namespace pbricks::codegen {
namespace {

/// What fits above the payload of a Status word, with one bit to tell it from a clear one.
std::int64_t MostElements(const Target& target) {
  return std::int64_t{1} << (target.has_int64_atomics ? 63 - Status::kPayloadBits
                                                      : 31 - Status::kNarrowPayloadBits);
}

/// Every launch comes through here, and most divisors are powers of two.
std::int64_t DivideDown(std::int64_t a, std::int64_t b) {
  const auto divisor = static_cast<std::uint64_t>(b);
  return std::has_single_bit(divisor) ? a >> std::countr_zero(divisor) : a / b;
}
std::int64_t DivideUp(std::int64_t a, std::int64_t b) { return DivideDown(a + b - 1, b); }
std::int64_t RoundUp(std::int64_t a, std::int64_t b) { return DivideUp(a, b) * b; }
std::int64_t CeilLog2(std::int64_t a) {
  return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(a - 1)));
}

/// A team's operations should outweigh its call, and a launch of less than two such teams stays on one
/// thread.
constexpr double kTeamOperations = 131072;

/// The schedule's block, cut so that all cores get several, or repeated where it is small.
ir::Triple TiledBlock(const Program& program, const ir::Box& box) {
  constexpr std::int64_t kTeamsPerCore = 6, kShortestColumn = 48;
  const Schedule& schedule = program.schedule;
  const int along = schedule.tile[2] > 1 ? 2 : 1, other = 3 - along;
  const std::int64_t columns = DivideUp(box.Length(0), schedule.block[0]) * box.Length(other);
  const std::int64_t wanted = DivideUp(kTeamsPerCore * program.target.compute_units, columns);
  const std::int64_t pieces = std::max(DivideUp(box.Length(along), schedule.block[along]),
                                       std::min(wanted, box.Length(along) / kShortestColumn));
  ir::Triple block = schedule.block;
  block[along] = RoundUp(DivideUp(box.Length(along), pieces), schedule.tile[along]);
  block[other] = std::clamp<std::int64_t>(columns * pieces / 2048, 1, box.Length(other));
  return block;
}

/// How many elements a team takes. The number of cores plays no part, so reductions do not depend on it.
std::int64_t CpuTeamElements(const Program& program, std::int64_t elements, bool spreads) {
  const Workload& workload = program.workload;
  const std::int64_t of_large = std::min(elements / 512, std::max<std::int64_t>(1 << 16, elements >> 16));
  const auto least = static_cast<std::int64_t>(kTeamOperations / workload.cost);
  if (workload.uneven) return std::max(of_large, std::min(least, elements / 128));
  if (elements < 2 * least && !spreads) return elements;
  // The cost plays no part here, so a solver's kernels cut their domain alike, and each core keeps its data.
  return std::max(of_large, std::min<std::int64_t>(DivideUp(elements, 64), 4096));
}

ir::Triple CpuBlock(const Program& program, const ir::Box& box, bool spreads) {
  if (program.schedule.block[0] != 0) return TiledBlock(program, box);
  const std::int64_t wanted =
      std::max<std::int64_t>(CpuTeamElements(program, box.Size(), spreads), program.workers);
  const std::int64_t pieces = std::max<std::int64_t>(box.Length(0) / wanted, 1);
  const std::int64_t width =
      RoundUp(DivideUp(box.Length(0), pieces), program.workers * program.schedule.tile[0]);
  const std::int64_t rows = pieces > 1 ? 1 : DivideUp(wanted, box.Length(0));
  const std::int64_t height = std::min(rows, box.Length(1));
  return {width, height, std::clamp<std::int64_t>(rows / box.Length(1), 1, box.Length(2))};
}

/// The elements that are never parted: a group, or one alone.
ir::Triple Unit(const Program& program) { return program.workload.group.lengths; }

/// `box` counts groups. An item's loops may be of any length, so few groups make a team each.
ir::Triple GroupsOfCpuTeam(const Program& program, const ir::Box& box) {
  const ir::Triple& group = program.workload.group.lengths;
  const std::int64_t items = group[0] * group[1] * group[2];
  const double cost = program.workload.cost * static_cast<double>(items);
  const std::int64_t least =
      program.workload.uneven ? 1 : static_cast<std::int64_t>(kTeamOperations / cost) + 1;
  std::int64_t wanted = std::max(box.Size() / 512, least);
  ir::Triple steps{};
  for (int axis = 0; axis < 3; ++axis) {
    steps[axis] = std::clamp<std::int64_t>(wanted, 1, box.Length(axis));
    wanted /= box.Length(axis);
  }
  return steps;
}

ir::Triple Steps(const Program& program, const ir::Extents& domain, const ir::Box& box, bool spreads) {
  const bool is_cpu = program.target.isa == Isa::kCpu;
  if (program.workload.groups) return is_cpu ? GroupsOfCpuTeam(program, box) : ir::Triple{0, 0, 0};
  return is_cpu ? CpuBlock(program, box, spreads) : TeamShifts(program, domain);
}

void LayTeams(const Program& program, const ir::Extents& domain, ir::Box box, bool spreads,
              Dispatch& dispatch) {
  for (int axis = 0; axis < 3 && program.workload.groups; ++axis) {
    box.begin[axis] /= program.workload.group.lengths[axis];
    box.end[axis] /= program.workload.group.lengths[axis];
  }
  const bool is_cpu = program.target.isa == Isa::kCpu;
  const ir::Triple steps = Steps(program, domain, box, spreads);
  // Each team of a reduction leaves a record, which the host must fetch and join.
  std::int64_t teams_per_unit = program.partial_bytes > 256 ? 2 : std::clamp(2048 / program.workers, 1, 32);
  if (program.workload.table_bytes > 0)
    teams_per_unit = std::clamp<std::int64_t>((96 << 10) / program.workload.table_bytes, 1, teams_per_unit);
  std::int64_t allowed =
      !is_cpu && program.workload.striding ? program.target.compute_units * teams_per_unit : INT64_MAX;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t tile = program.schedule.tile[axis];
    const std::int64_t needed =
        is_cpu ? DivideUp(box.Length(axis), steps[axis])
               : DivideUp(DivideUp(box.end[axis], tile) - DivideDown(box.begin[axis], tile),
                          std::int64_t{1} << steps[axis]);
    dispatch.teams[axis] = std::min(needed, allowed);
    if (allowed != INT64_MAX) allowed /= dispatch.teams[axis];
    dispatch.words[Dispatch::kBegin + axis] = box.begin[axis];
    dispatch.words[Dispatch::kEnd + axis] = box.end[axis];
    dispatch.words[Dispatch::kStep + axis] = steps[axis];
    dispatch.words[Dispatch::kTeams + axis] = dispatch.teams[axis];
  }
}

bool Fits(const Program& program, const ir::Box& box, const Dispatch& dispatch) {
  const ir::Triple& teams = dispatch.teams;
  const ir::Triple last{box.end[0] - 1, box.end[1] - 1, box.end[2] - 1};
  if (dispatch.FlatIndex(last) - dispatch.FlatIndex(box.begin) >= MostElements(program.target)) return false;
  if (program.target.isa == Isa::kCpu) return std::ranges::max(teams) <= INT32_MAX;
  // AMD and OpenCL drivers count the threads on an axis in 32 bits.
  return teams[0] * program.workers <= INT32_MAX && teams[1] <= 65535 && teams[2] <= 65535;
}

void Cover(const Program& program, const ir::Extents& domain, const ir::Box& box, bool spreads,
           Dispatches& dispatches) {
  Dispatch dispatch{.domain = domain, .parts = program.workload.parts};
  LayTeams(program, domain, box, spreads, dispatch);
  if (Fits(program, box, dispatch)) {
    dispatch.words[Dispatch::kFirstIndex] = dispatch.FlatIndex(box.begin);
    dispatches.push_back(dispatch);
    return;
  }
  int axis = 2;
  const ir::Triple unit = Unit(program);
  while (axis >= 0 && box.Length(axis) == unit[axis]) --axis;
  if (axis < 0) throw Unsupported("a group's rows lie too far apart for this device; use groups of one row");
  ir::Box low = box;
  ir::Box high = box;
  low.end[axis] = high.begin[axis] = box.begin[axis] + box.Length(axis) / unit[axis] / 2 * unit[axis];
  Cover(program, domain, low, spreads, dispatches);
  Cover(program, domain, high, spreads, dispatches);
}

/// Covers the flat indices from `first` up to `end` with the fewest boxes, in order.
void CoverRange(const Program& program, const ir::Extents& domain, std::int64_t first, std::int64_t end,
                bool spreads, Dispatches& dispatches) {
  const ir::Triple pitches{1, domain.lengths[0], domain.lengths[0] * domain.lengths[1]};
  while (first < end) {
    int axis = 2;
    while (first % pitches[axis] != 0 || end - first < pitches[axis]) --axis;
    ir::Box box;
    for (int other = 0; other < 3; ++other) {
      box.begin[other] = first / pitches[other] % domain.lengths[other];
      box.end[other] = other > axis ? box.begin[other] + 1 : domain.lengths[other];
    }
    box.end[axis] = std::min(box.end[axis], box.begin[axis] + (end - first) / pitches[axis]);
    Cover(program, domain, box, spreads, dispatches);
    first += box.Size();
  }
}

}  // namespace

ir::Triple TeamShifts(const Program& program, const ir::Extents& domain) {
  const Schedule& schedule = program.schedule;
  if (schedule.Cooperates())
    return {CeilLog2(schedule.team[0]), CeilLog2(schedule.team[1]), CeilLog2(schedule.team[2])};
  std::int64_t left = CeilLog2(program.workers);
  if (program.workload.flat) return {left, 0, 0};
  ir::Triple shifts{};
  const auto grow = [&](int axis, std::int64_t most) {
    const std::int64_t useful =
        CeilLog2(DivideUp(std::max<std::int64_t>(domain.lengths[axis], 1), schedule.tile[axis]));
    const std::int64_t more = std::clamp<std::int64_t>(std::min(most, useful) - shifts[axis], 0, left);
    shifts[axis] += more;
    left -= more;
  };
  grow(0, CeilLog2(schedule.team[0]));
  grow(1, CeilLog2(program.workers));
  grow(0, CeilLog2(program.workers));
  grow(2, CeilLog2(program.workers));
  shifts[0] += left;
  return shifts;
}

Dispatches PlanDispatches(const Program& program, const ir::Extents& domain, const ir::Box& box,
                          bool spreads) {
  Dispatches dispatches;
  const Workload& workload = program.workload;
  const std::int64_t first = Dispatch{.domain = domain}.FlatIndex(box.begin) * workload.parts;
  const std::int64_t end = first + box.Size() * workload.parts;
  if (workload.flat) {
    Cover(program, {{domain.Size() * workload.parts, 1, 1}}, {{first, 0, 0}, {end, 1, 1}}, spreads,
          dispatches);
  } else if (workload.folded) {
    CoverRange(program, *workload.folded, first, end, spreads, dispatches);
  } else {
    Cover(program, domain, box, spreads, dispatches);
  }
  return dispatches;
}

std::optional<Fault> Status::Decode(const Dispatch& dispatch) const {
  if (words[0] == kClear) return std::nullopt;
  const bool is_narrow = words[4] != kClear;
  const int bits = is_narrow ? kNarrowPayloadBits : kPayloadBits;
  const auto word = [&](int index) {
    return is_narrow ? words[index / 2] >> (index % 2 * 32) & UINT32_MAX : words[index];
  };
  const auto join = [&](int begin, int end) {
    std::uint64_t joined = 0;
    for (int index = end - 1; index >= begin; --index)
      joined = joined << bits | (word(index) & ((1U << bits) - 1));
    return joined;
  };
  const int site_words = kPayloadBits / bits;
  const std::int64_t walked =
      dispatch.words[Dispatch::kFirstIndex] + static_cast<std::int64_t>(word(0) >> bits);
  return Fault{walked / dispatch.parts, static_cast<int>(join(0, site_words)),
               static_cast<std::int64_t>(join(site_words, is_narrow ? kNarrowWords : 4))};
}

}  // namespace pbricks::codegen
