#include "ir/analysis/counters.hpp"

#include <algorithm>
#include <set>

#include "ir/analysis/interval.hpp"

namespace pbricks::ir {
namespace {

/// Sums and differences of values up to this cannot overflow.
constexpr std::int64_t kLargestValue = std::int64_t{1} << 60;
constexpr std::int64_t kLargestStep = 1 << 20;

bool Continues(const Instruction& instruction, Label loop) {
  return Contains(instruction,
                  [&](const Instruction& part) { return part.op == Op::kContinue && part.a == loop; });
}

/// What every trip adds to the parameter, or 0.
std::int64_t StepOf(const Instruction& loop, std::size_t parameter, const Definitions& definitions) {
  std::set<std::int64_t> steps;
  Walk(loop.regions[0], [&](const Instruction& next) {
    if (next.op != Op::kContinue || next.a != loop.a) return;
    const Definition sum = definitions[next.operands[parameter]];
    const bool adds = sum.op == Op::kAdd && sum.operands[0] == loop.parameters[parameter];
    steps.insert(adds ? definitions.Constant(sum.operands[1]).value_or(0) : 0);
  });
  return steps.size() == 1 && Interval::Of(*steps.begin()).Within({-kLargestStep, kLargestStep})
             ? *steps.begin()
             : 0;
}

/// Reads the comparison `test`, which keeps a trip in the loop when it gives `outcome`, with the counter on
/// `side`.
std::optional<Counter> ReadTest(const Instruction& loop, const Definitions& definitions,
                                const Definition& test, bool outcome, int side) {
  Counter counter{.reg = test.operands[side], .limit = test.operands[1 - side]};
  const Op widening = definitions[counter.reg].op;
  if (widening == Op::kSExt || widening == Op::kZExt) counter.reg = definitions[counter.reg].operands[0];
  const Definition sum = definitions[counter.reg];
  const auto lead = sum.op == Op::kAdd ? definitions.Constant(sum.operands[1]) : std::nullopt;
  if (lead) counter.reg = sum.operands[0];
  counter.parameter = std::ranges::find(loop.parameters, counter.reg) - loop.parameters.begin();
  if (counter.parameter == loop.parameters.size()) return std::nullopt;
  counter.first = loop.operands[counter.parameter];
  counter.step = StepOf(loop, counter.parameter, definitions);
  if (counter.step == 0 || (lead && *lead != counter.step)) return std::nullopt;

  const bool rises = counter.step > 0;
  bool strict = true;
  if (test.op == Op::kEq || test.op == Op::kNe) {
    if (outcome != (test.op == Op::kNe) || widening == Op::kZExt) return std::nullopt;
    counter.test = Counter::Test::kUnequal;
  } else {
    if (rises != ((side == 0) == outcome)) return std::nullopt;
    strict = (test.op == Op::kSLt || test.op == Op::kULt) == outcome;
    if (test.op == Op::kULt || test.op == Op::kULe || widening == Op::kZExt)
      counter.test = Counter::Test::kUnsigned;
  }
  counter.lead = lead.value_or(0);
  counter.slack = (strict ? (rises ? -1 : 1) : 0) - counter.lead;
  return counter;
}

bool IsRegular(const Instruction& loop, const Counter& counter, const Definitions& definitions) {
  const Region& body = loop.regions[0];
  if (!EndsWithContinue(loop)) return false;
  for (std::size_t i = 0; i + 1 < body.size(); ++i) {
    if (i != counter.exit && CanLeave(body[i])) return false;
  }
  return definitions.Constant(counter.limit) ||
         definitions[counter.limit].order < definitions[counter.reg].order;
}

}  // namespace

std::optional<bool> StayingOutcome(const Instruction& branch, Label loop) {
  if (branch.op != Op::kIf || !branch.results.empty() || Continues(branch, loop)) return std::nullopt;
  const auto ends_branch = [&](const Instruction& part) {
    return part.op == Op::kBreak && part.a == branch.a;
  };
  for (const int side : {0, 1}) {
    const Region& stays = branch.regions[side];
    if (stays.size() == 1 && ends_branch(stays[0]) && !Contains(branch.regions[1 - side], ends_branch))
      return side == 0;
  }
  return std::nullopt;
}

bool CanLeave(const Instruction& instruction) {
  std::set<Label> inner;
  return Contains(instruction, [&](const Instruction& part) {
    if (!part.regions.empty()) inner.insert(part.a);
    return IsBranch(part) && !inner.contains(part.a);
  });
}

std::optional<Counter> FindCounter(const Instruction& loop, const Kernel& kernel,
                                   const Definitions& definitions, bool may_skip_limit) {
  if (loop.op != Op::kLoop) return std::nullopt;
  const Region& body = loop.regions[0];
  for (std::size_t exit = 0; exit < body.size() && !Continues(body[exit], loop.a); ++exit) {
    std::optional<bool> outcome = StayingOutcome(body[exit], loop.a);
    if (!outcome) continue;
    Definition test = definitions[body[exit].operands[0]];
    if (test.op == Op::kXor && definitions.Constant(test.operands[1]) == 1) {
      test = definitions[test.operands[0]];
      outcome = !*outcome;
    }
    for (int side = 0; side < 2 && Info(test.op).signature == "b:II"; ++side) {
      std::optional<Counter> counter = ReadTest(loop, definitions, test, *outcome, side);
      if (!counter || BitWidth(kernel.TypeOf(counter->reg)) < 32) continue;
      if (counter->test == Counter::Test::kUnequal && std::abs(counter->step) != 1 && !may_skip_limit)
        continue;
      counter->exit = exit;
      counter->is_regular = IsRegular(loop, *counter, definitions);
      return counter;
    }
  }
  return std::nullopt;
}

bool EndsWithContinue(const Instruction& loop) {
  const Instruction& last = loop.regions[0].back();
  return last.op == Op::kContinue && last.a == loop.a;
}

bool HasOneWayBack(const Instruction& loop) {
  const Region& body = loop.regions[0];
  const auto continues = [&](const Instruction& part) { return Continues(part, loop.a); };
  return EndsWithContinue(loop) && std::none_of(body.begin(), body.end() - 1, continues);
}

std::vector<Induction> FindInductions(const Instruction& loop, const Definitions& definitions) {
  std::vector<Induction> inductions;
  for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
    const Definition next = definitions[loop.regions[0].back().operands[i]];
    if (next.op != Op::kAdd || std::ranges::count(next.operands, loop.parameters[i]) == 0) continue;
    const Reg step = next.operands[next.operands[0] == loop.parameters[i] ? 1 : 0];
    if (const auto constant = definitions.Constant(step)) {
      inductions.push_back({i, kNoReg, *constant});
    } else if (definitions[step].order < definitions[loop.parameters[i]].order) {
      inductions.push_back({i, step});
    }
  }
  return inductions;
}

Regs EmitTrip(Builder& builder, const Instruction& loop, const Counter& counter, const Regs& parameters) {
  Regs names(builder.GetKernel().registers.size(), kNoReg);
  for (std::size_t i = 0; i < parameters.size(); ++i) names[loop.parameters[i]] = parameters[i];
  Region trip = Clone(builder.GetKernel(), loop.regions[0], names);
  const Regs next = trip.back().operands;
  trip.pop_back();
  trip.erase(trip.begin() + static_cast<std::ptrdiff_t>(counter.exit));
  builder.Append(std::move(trip));
  return next;
}

std::optional<std::int64_t> ConstantTrips(const Counter& counter, const Definitions& definitions) {
  const auto first = definitions.Constant(counter.first), limit = definitions.Constant(counter.limit);
  if (!counter.is_regular || !first || !limit) return std::nullopt;
  // Well inside an int, nothing wraps around.
  constexpr std::int64_t kSafe = 1 << 30;
  const std::int64_t lowest = counter.test != Counter::Test::kUnsigned ? -kSafe : 0;
  if (!Interval::Of(*first).Join(Interval::Of(*limit)).Within({lowest, kSafe})) return std::nullopt;
  const std::int64_t trips = (*limit + counter.slack - *first + counter.step) / counter.step;
  const std::int64_t last_tested = *first + trips * counter.step + counter.lead;
  return trips > 0 && last_tested >= lowest ? std::optional(trips) : std::nullopt;
}

Reg EmitTripsLeft(Builder& builder, const Counter& counter, Reg from, const Definitions& definitions) {
  const Interval values = Interval::Full(builder.TypeOf(counter.reg)).Meet({-kLargestValue, kLargestValue});
  const std::int64_t stride = std::abs(counter.step);
  const bool is_unsigned = counter.test == Counter::Test::kUnsigned;
  from = builder.Resize(from, Type::kI64, true);
  const auto constant = definitions.Constant(counter.limit);
  const Reg limit = constant ? builder.I64(*constant) : builder.Resize(counter.limit, Type::kI64, true);
  // The counter ends within two steps of the limit.
  const std::int64_t low = is_unsigned ? 0 : values.low + 2 * stride, high = values.high - 2 * stride;
  const auto fits = [&](Reg value) {
    return builder.With(Op::kULe, builder.With(Op::kAdd, value, -low), high - low);
  };
  const Reg last = builder.With(Op::kAdd, limit, counter.slack);
  const Reg distance = counter.step > 0 ? builder.Sub(last, from) : builder.Sub(from, last);
  const Reg trips = builder.With(Op::kSDiv, builder.With(Op::kAdd, distance, stride), stride);
  const Reg start_fits = fits(from);
  const Reg both_fit = builder.And(start_fits, fits(limit));
  return builder.Select(both_fit, trips, builder.I64(0));
}

}  // namespace pbricks::ir
