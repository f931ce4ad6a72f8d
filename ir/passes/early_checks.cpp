// After a check that single lanes may fail, SIMD code needs a mask for everything. It needs none if the whole
// vector gives up instead, which it may do as long as it has changed nothing.
//
//   check(i < n); atomic(i);                check(i < n); check(i + 1 < n);
//   check(i + 1 < n); atomic(i + 1);   =>   atomic(i); atomic(i + 1);
//
// The checks keep their order, and take along only what their conditions need, so every load still follows
// the checks that it followed. The first check that cannot move ends the pass.
#include "ir/passes/early_checks.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

bool HasEffect(const Instruction& instruction) {
  return Contains(instruction, [](const Instruction& part) {
    return (Info(part.op).effect == Effect::kWrite && part.op != Op::kCheck) ||
           Info(part.op).effect == Effect::kConvergent;
  });
}

}  // namespace

void MoveChecksFirst(Kernel& kernel) {
  Region& body = kernel.body;
  const std::size_t harmless = CountHarmless(body);
  const auto may_change = [&](const Instruction& load) {
    return load.op == Op::kLoad && !IsReadOnly(kernel, kernel.objects[load.a]);
  };
  std::unordered_map<Reg, std::size_t> places;
  std::vector<std::vector<std::size_t>> needs(body.size());
  std::vector<bool> movable(body.size()), moves(body.size());
  for (std::size_t i = 0; i < body.size() && !IsTerminator(body[i]); ++i) {
    Contains(body[i], [&](const Instruction& part) {
      for (const Reg operand : part.operands) {
        if (const auto place = places.find(operand); place != places.end()) needs[i].push_back(place->second);
      }
      return false;
    });
    for (const Reg result : body[i].results) places[result] = i;
    movable[i] = (i < harmless || (!HasEffect(body[i]) && !Contains(body[i], may_change))) &&
                 std::ranges::all_of(needs[i], [&](std::size_t need) { return movable[need]; });
    if (!Contains(body[i], CanFault)) continue;
    if (!movable[i]) break;
    moves[i] = true;
  }
  for (std::size_t i = body.size(); i-- > 0;) {
    for (const std::size_t need : needs[i]) moves[need] = moves[need] || moves[i];
  }
  Region old = std::exchange(body, {});
  for (const bool first : {true, false}) {
    for (std::size_t i = 0; i < old.size(); ++i) {
      if (moves[i] == first) body.push_back(std::move(old[i]));
    }
  }
}

std::size_t CountHarmless(const Region& region) {
  return std::ranges::find_if(region, HasEffect) - region.begin();
}

}  // namespace pbricks::ir
