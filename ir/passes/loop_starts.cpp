// Two rewritings of how a loop starts. LLVM makes the first form of `for (i = k + 1; i < n; ++i)`, and cannot
// vectorise it once its indices are widened:
//
//   for (j = k; (i = j + 1) < n; j = i) f(i)     =>     for (i = k + 1; i < n; ++i) f(i)
//
// Loop peeling serves `rows[j][i]`. The row's address does not change, but its load cannot move past the
// checks that come before it. The first trip makes both in their order, and the others use what it has found.
#include "ir/passes/loop_starts.hpp"

#include <algorithm>
#include <set>

#include "ir/analysis/counters.hpp"

namespace pbricks::ir {
namespace {

constexpr std::int64_t kLargestPeeled = 200;

bool ReloadsInvariant(const Kernel& kernel, const Instruction& loop) {
  std::set<Reg> changing(loop.parameters.begin(), loop.parameters.end());
  return std::ranges::any_of(loop.regions[0], [&](const Instruction& part) {
    const bool is_invariant =
        std::ranges::none_of(part.operands, [&](Reg operand) { return changing.contains(operand); });
    const bool reloads = is_invariant && part.op == Op::kLoad;
    if (!is_invariant ||
        (Info(part.op).effect != Effect::kPure && !(reloads && IsReadOnly(kernel, kernel.objects[part.a]))))
      changing.insert(part.results.begin(), part.results.end());
    if (!reloads || kernel.objects[part.a].kind != ObjectKind::kStream) return false;
    return !IsReadOnly(kernel, kernel.objects[part.a]) || Contains(loop, CanFault);
  });
}

}  // namespace

void AdvanceCounters(Kernel& kernel) {
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    const std::optional<Counter> counter = FindCounter(loop, kernel, definitions);
    if (!counter || counter->lead == 0 || !HasOneWayBack(loop)) return false;
    std::int64_t uses = 0;
    Walk(loop.regions[0],
         [&](const Instruction& user) { uses += std::ranges::count(user.operands, counter->reg); });
    const Reg stepped = loop.regions[0].back().operands[counter->parameter];
    Instruction advanced = loop;
    Region& trip = advanced.regions[0];
    const auto sum = std::ranges::find(trip, Regs{stepped}, &Instruction::results);
    if (uses != 1 || sum == trip.end()) return false;

    const auto step = [&, exact = sum->no_signed_wrap](Builder& at, Reg value) {
      const Reg amount = at.Const(kernel.TypeOf(value), counter->step);
      return exact ? at.Exactly(Op::kAdd, value, amount) : at.Add(value, amount);
    };
    trip.erase(sum);
    advanced.parameters[counter->parameter] = stepped;
    advanced.operands[counter->parameter] = step(builder, counter->first);
    Instruction back = std::move(trip.back());
    trip.pop_back();
    Builder inner(kernel, trip);
    back.operands[counter->parameter] = step(inner, stepped);
    inner.Append(std::move(back));
    builder.Append(std::move(advanced));
    return true;
  });
}

void PeelFirstTrips(Kernel& kernel) {
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    const std::optional<Counter> counter = FindCounter(loop, kernel, definitions);
    if (!counter || !counter->is_regular || Uses(loop.regions[0], Op::kLoop) ||
        CountInstructions(loop.regions[0]) > kLargestPeeled || !ReloadsInvariant(kernel, loop))
      return false;
    // The block takes the loop's label, so that the first trip's exit leaves it.
    Instruction block{.op = Op::kBlock, .a = loop.a, .results = loop.results};
    Regs names(kernel.registers.size(), kNoReg);
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) names[loop.parameters[i]] = loop.operands[i];
    Region& code = block.regions.emplace_back(Clone(kernel, loop.regions[0], names));
    Regs fresh;
    Instruction rest = std::move(Clone(kernel, {&loop, 1}, fresh)[0]);
    rest.operands = code.back().operands;
    code.back() = {.op = Op::kBreak, .a = loop.a, .operands = rest.results};
    code.insert(code.end() - 1, std::move(rest));
    builder.Append(std::move(block));
    return true;
  });
}

}  // namespace pbricks::ir
