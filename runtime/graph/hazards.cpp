// The written ranges are sorted by address. Then two that overlap are neighbours, and a binary search finds
// those that overlap a range that is read, so a pipe of n stages takes n log n steps.
#include "runtime/graph/hazards.hpp"

#include <algorithm>
#include <string>
#include <tuple>

#include "pbricks/errors.hpp"
#include "runtime/job/overlaps.hpp"

namespace pbricks::runtime {
namespace {

/// An address on the host, or on a device.
using Address = std::pair<std::uintptr_t, std::int64_t>;

struct Access {
  Address begin;
  Address end;
  std::size_t stage;
  int parameter;
};

template <class Test>
std::vector<Access> AccessesOf(const Stages& stages, const Test& test) {
  std::vector<Access> accesses;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const std::vector<Operand>& operands = stages[stage].job.operands;
    for (int parameter = 0; parameter < std::ssize(operands); ++parameter) {
      const ByteRange range = AddressesOf(operands[parameter]);
      if (range.Empty() || !test(operands[parameter])) continue;
      const auto home = reinterpret_cast<std::uintptr_t>(HomeOf(operands[parameter]));
      accesses.push_back({{home, range.begin}, {home, range.end}, stage, parameter});
    }
  }
  return accesses;
}

}  // namespace

void RequireSeparateWrites(const Stages& stages) {
  std::vector<Access> writes = AccessesOf(
      stages, [](const Operand& operand) { return operand.IsWritable() || operand.IsReduction(); });
  std::ranges::sort(writes, {}, [](const Access& write) { return std::tie(write.begin, write.stage); });
  const auto clash = std::ranges::adjacent_find(
      writes, [](const Access& low, const Access& high) { return high.begin < low.end; });
  if (clash == writes.end()) return;
  const auto describe = [&](const Access& write) {
    return stages[write.stage].job.Describe(write.parameter) + " of stage " + std::to_string(write.stage + 1);
  };
  const auto [first, second] = std::ranges::minmax(clash[0], clash[1], {}, &Access::stage);
  throw ArgumentError(describe(first) + " and " + describe(second) +
                      " are both written, and their bytes overlap");
}

std::vector<Hazard> FindHazards(const Stages& stages) {
  std::vector<Access> writes =
      AccessesOf(stages, [](const Operand& operand) { return operand.IsWritable(); });
  std::ranges::sort(writes, {}, &Access::begin);
  std::vector<Hazard> hazards;
  for (const Access& read :
       AccessesOf(stages, [](const Operand& operand) { return operand.IsData() && !operand.IsWritable(); })) {
    for (auto write = std::ranges::upper_bound(writes, read.begin, {}, &Access::end);
         write != writes.end() && write->begin < read.end; ++write) {
      hazards.push_back({read.stage, read.parameter, write->stage});
    }
  }
  return hazards;
}

}  // namespace pbricks::runtime
