#include "codegen/dispatch.hpp"

#include <algorithm>
#include <bit>

namespace pbricks::codegen {
namespace {

/// What fits above the payload of a Status word, with one bit to tell it from a clear one.
constexpr std::int64_t kMostElements = std::int64_t{1} << (63 - Status::kPayloadBits);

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

std::int64_t FlatIndex(const ir::Extents& domain, const ir::Triple& at) {
  return (at[2] * domain.lengths[1] + at[1]) * domain.lengths[0] + at[0];
}

/// The elements that a CPU team needs to outweigh its tables, as far as two teams a core remain.
/// A kernel whose sums have an order has no tables here.
std::int64_t LeastForTables(const Program& program, std::int64_t elements) {
  const double least = 256 * static_cast<double>(program.workload.table_bytes) / program.workload.cost;
  return std::min(static_cast<std::int64_t>(least),
                  elements / (std::int64_t{2} * program.target.compute_units));
}

/// Blocks are many enough to balance the cores, and each is work enough to pay for its call.
/// The number of cores plays no part, so reductions do not depend on it.
ir::Triple CpuBlock(const Program& program, const ir::Box& box) {
  const Schedule& schedule = program.schedule;
  auto least = static_cast<std::int64_t>(131072 / program.workload.cost);
  if (program.workload.uneven) least = std::min(least, box.Size() / 128);
  least = std::max<std::int64_t>(least, program.workers);
  const std::int64_t most = std::max<std::int64_t>(1 << 16, box.Size() >> 16);
  const std::int64_t wanted =
      std::max({std::min(box.Size() / 512, most), least, LeastForTables(program, box.Size())});
  if (schedule.block[0] != 0) {
    ir::Triple block = schedule.block;
    const auto teams = [&] {
      return DivideUp(box.Length(0), block[0]) * DivideUp(box.Length(1), block[1]) * box.Length(2);
    };
    while (block[1] > 64 && teams() < 128) block[1] /= 2;
    block[1] = RoundUp(block[1], schedule.tile[1]);
    return block;
  }
  const std::int64_t pieces = std::max<std::int64_t>(box.Length(0) / wanted, 1);
  const std::int64_t width = RoundUp(DivideUp(box.Length(0), pieces), program.workers);
  const std::int64_t height = std::clamp<std::int64_t>(wanted / width, 1, box.Length(1));
  return {width, height, std::clamp<std::int64_t>(wanted / width / box.Length(1), 1, box.Length(2))};
}

/// The elements that are never parted: a group, or one alone.
ir::Triple Unit(const Program& program) { return program.workload.group.lengths; }

/// `box` counts groups. An item's loops may be of any length, so few groups make a team each.
ir::Triple GroupsOfCpuTeam(const Program& program, const ir::Box& box) {
  const ir::Triple& group = program.workload.group.lengths;
  const std::int64_t items = group[0] * group[1] * group[2];
  const double cost = program.workload.cost * static_cast<double>(items);
  const std::int64_t least = program.workload.uneven ? 1 : static_cast<std::int64_t>(131072 / cost) + 1;
  std::int64_t wanted =
      std::max({box.Size() / 512, least, LeastForTables(program, box.Size() * items) / items});
  ir::Triple steps{};
  for (int axis = 0; axis < 3; ++axis) {
    steps[axis] = std::clamp<std::int64_t>(wanted, 1, box.Length(axis));
    wanted /= box.Length(axis);
  }
  return steps;
}

ir::Triple Steps(const Program& program, const ir::Extents& domain, const ir::Box& box) {
  const bool is_cpu = program.target.isa == Isa::kCpu;
  if (program.workload.groups) return is_cpu ? GroupsOfCpuTeam(program, box) : ir::Triple{0, 0, 0};
  return is_cpu ? CpuBlock(program, box) : TeamShifts(program, domain);
}

void LayTeams(const Program& program, const ir::Extents& domain, ir::Box box, Dispatch& dispatch) {
  for (int axis = 0; axis < 3 && program.workload.groups; ++axis) {
    box.begin[axis] /= program.workload.group.lengths[axis];
    box.end[axis] /= program.workload.group.lengths[axis];
  }
  const bool is_cpu = program.target.isa == Isa::kCpu;
  const ir::Triple steps = Steps(program, domain, box);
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

bool Fits(const Program& program, const ir::Extents& domain, const ir::Box& box, const ir::Triple& teams) {
  const ir::Triple last{box.end[0] - 1, box.end[1] - 1, box.end[2] - 1};
  if (FlatIndex(domain, last) - FlatIndex(domain, box.begin) >= kMostElements) return false;
  if (program.target.isa == Isa::kCpu) return std::ranges::max(teams) <= INT32_MAX;
  // AMD and OpenCL drivers count the threads on an axis in 32 bits.
  return teams[0] * program.workers <= INT32_MAX && teams[1] <= 65535 && teams[2] <= 65535;
}

void Cover(const Program& program, const ir::Extents& domain, const ir::Box& box, Dispatches& dispatches) {
  Dispatch dispatch;
  LayTeams(program, domain, box, dispatch);
  if (Fits(program, domain, box, dispatch.teams)) {
    dispatch.words[Dispatch::kFirstIndex] = FlatIndex(domain, box.begin);
    dispatches.push_back(dispatch);
    return;
  }
  int axis = 2;
  const ir::Triple unit = Unit(program);
  while (box.Length(axis) == unit[axis]) --axis;
  ir::Box low = box;
  ir::Box high = box;
  low.end[axis] = high.begin[axis] = box.begin[axis] + box.Length(axis) / unit[axis] / 2 * unit[axis];
  Cover(program, domain, low, dispatches);
  Cover(program, domain, high, dispatches);
}

}  // namespace

ir::Triple TeamShifts(const Program& program, const ir::Extents& domain) {
  const Schedule& schedule = program.schedule;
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

Dispatches PlanDispatches(const Program& program, const ir::Extents& domain, const ir::Box& box) {
  Dispatches dispatches;
  if (program.workload.flat) {
    const std::int64_t first = FlatIndex(domain, box.begin);
    Cover(program, {{domain.Size(), 1, 1}}, {{first, 0, 0}, {first + box.Size(), 1, 1}}, dispatches);
  } else {
    Cover(program, domain, box, dispatches);
  }
  return dispatches;
}

std::optional<Fault> Status::Decode(const Dispatch& dispatch) const {
  if (words[0] == kClear) return std::nullopt;
  constexpr std::uint64_t kPayload = (std::uint64_t{1} << kPayloadBits) - 1;
  std::uint64_t value = 0;
  for (int word = 3; word > 0; --word) value = value << kPayloadBits | (words[word] & kPayload);
  return Fault{dispatch.words[Dispatch::kFirstIndex] + static_cast<std::int64_t>(words[0] >> kPayloadBits),
               static_cast<int>(words[0] & kPayload), static_cast<std::int64_t>(value)};
}

}  // namespace pbricks::codegen
