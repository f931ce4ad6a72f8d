// Induction variable substitution. The analyses bound a counter that is tested against a limit, and see that
// all lanes make the same trips if both ends are the same for all. So other spellings are brought to that:
//
//   for (p = row; p != row + n; ++p, ++q) f(*p, *q)     =>    for (t = 0; t < n; ++t) f(row[t], q[t])
//   for (j = x - 3; j <= x + 3; ++j) f(j)               =>    for (t = 0; t < 7; ++t) f(x - 3 + t)
//   for (k = 0; k < 49; ++k) f(k)                       =>    for (i < 7) for (j < 7) f(7 * i + j)
//
// The number of trips comes from the limit less the first value, as sums of registers. That is sound where
// the counter cannot wrap around on its way.
#include "ir/passes/recount.hpp"

#include <algorithm>
#include <map>

#include "ir/analysis/counters.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/passes/sum_folding.hpp"

namespace pbricks::ir {
namespace {

constexpr std::int64_t kLargestValue = std::int64_t{1} << 60;
/// A longer loop is better left whole, so that a team can share it.
constexpr std::int64_t kMostNestedTrips = 256;
/// The plugin unrolls such an inner loop too, and a tile then shares its loads (conv7x7 as one loop).
constexpr std::int64_t kLargestUnrolledRow = 400;

class Recounter {
 public:
  Recounter(Kernel& kernel, AffineForms& forms, const Ranges& ranges, const Instruction& loop,
            const Counter& counter)
      : kernel_(kernel),
        forms_(forms),
        definitions_(forms.GetDefinitions()),
        ranges_(ranges),
        loop_(loop),
        counter_(counter) {}

  bool Applies() {
    if (!HasOneWayBack(loop_)) return false;
    inductions_ = FindInductions(loop_, definitions_);
    const Affine first = forms_.Of(counter_.first);
    distance_ = forms_.AddScaled(forms_.Of(counter_.limit), first, -1);
    const auto is_in_distance = [&](const Affine::Term& term) {
      return std::ranges::count(distance_.terms, term.reg, &Affine::Term::reg) > 0;
    };
    const auto is_invariant = [&](const Affine::Term& term) {
      return definitions_[term.reg].order < definitions_[counter_.reg].order;
    };
    const bool leaps = counter_.test == Counter::Test::kUnequal && std::abs(counter_.step) > 1;
    // `for (left = n; left > 0; --left) *p++` has a counter only to count.
    const bool counts_down =
        inductions_.size() > 1 && counter_.step < 0 && definitions_.Constant(counter_.limit);
    return (inductions_.size() > 1 || !first.terms.empty() || leaps) &&
           (counts_down || std::ranges::none_of(first.terms, is_in_distance)) &&
           std::ranges::all_of(distance_.terms, is_invariant) && DistanceDecides();
  }

  void Emit(Builder& builder) const {
    const bool is_short = distance_.terms.empty() && std::abs(distance_.constant) < (1 << 30);
    const Type type = is_short ? Type::kI32 : Type::kI64;
    // The range analysis bounds a quotient only by a positive divisor.
    const std::int64_t sign = counter_.step < 0 ? -1 : 1;
    const Affine span =
        forms_.AddScaled({.constant = sign * (counter_.slack + counter_.step)}, distance_, sign);
    const Reg trips =
        builder.Resize(builder.With(Op::kSDiv, Materialize(builder, span), sign * counter_.step), type, true);

    // The old parameters are left without a use.
    Instruction loop = loop_;
    const Reg trip = kernel_.NewRegister(type);
    Region head;
    Builder inner(kernel_, head);
    for (const Induction& induction : inductions_) {
      const Reg old = loop.parameters[induction.parameter];
      loop.parameters[induction.parameter] = kernel_.NewRegister(kernel_.TypeOf(old));
      const Reg step =
          induction.step != kNoReg ? induction.step : inner.Const(kernel_.TypeOf(old), induction.constant);
      const bool is_exact = old == counter_.reg && (is_short || kernel_.TypeOf(old) == Type::kI64);
      const Reg count = inner.Resize(trip, kernel_.TypeOf(old), true);
      const Reg way = is_exact ? inner.Exactly(Op::kMul, count, step) : inner.Mul(count, step);
      inner.Append(Instruction{.op = Op::kAdd,
                               .no_signed_wrap = is_exact,
                               .results = {old},
                               .operands = {loop.operands[induction.parameter], way}});
    }
    Region& body = loop.regions[0];
    Instruction& exit = body[counter_.exit];
    const Instruction& first_side = exit.regions[0][0];
    const bool stays_if_true = first_side.op == Op::kBreak && first_side.a == exit.a;
    exit.operands[0] =
        stays_if_true ? inner.Binary(Op::kSLt, trip, trips) : inner.Binary(Op::kSLe, trips, trip);
    loop.parameters.push_back(trip);
    loop.operands.push_back(builder.Const(type, 0));
    body.back().operands.push_back(inner.Exactly(Op::kAdd, trip, inner.Const(type, 1)));
    body.insert(body.begin(), head.begin(), head.end());
    builder.Append(std::move(loop));
  }

 private:
  /// Whether the counter goes straight from its first value to its limit, with no wrapping around.
  bool DistanceDecides() const {
    const std::int64_t margin = 2 * std::abs(counter_.step);
    Interval room = Interval::Full(kernel_.TypeOf(counter_.reg)).Meet({-kLargestValue, kLargestValue});
    room = {room.low + margin, room.high - margin};
    if (counter_.test == Counter::Test::kUnsigned) room.low = counter_.step > 0 ? 0 : margin;
    if (!ranges_.values[counter_.first].Within(room) || !ranges_.values[counter_.limit].Within(room))
      return false;
    if (counter_.test != Counter::Test::kUnequal) return true;
    const auto leads_there = [&](std::int64_t amount) {
      return amount % counter_.step == 0 && amount / counter_.step >= 0;
    };
    return distance_.constant > -kLargestValue && leads_there(distance_.constant - counter_.lead) &&
           std::ranges::all_of(distance_.terms, [&](const Affine::Term& term) {
             return Interval::Of(term.factor).Within({-(1 << 20), 1 << 20}) && leads_there(term.factor) &&
                    ranges_.values[term.reg].Within({0, std::int64_t{1} << 36});
           });
  }

  Kernel& kernel_;
  AffineForms& forms_;
  const Definitions& definitions_;
  const Ranges& ranges_;
  const Instruction& loop_;
  Counter counter_;
  std::vector<Induction> inductions_;
  Affine distance_;  ///< From the counter's first value to its limit.
};

/// The least divisor of `trips` by which the loop takes both the quotient and the remainder of its counter.
std::optional<std::int64_t> RowLength(const Kernel& kernel, const Instruction& loop, Reg counter,
                                      std::int64_t trips, AffineForms& forms, const Ranges& ranges) {
  std::map<std::int64_t, int> parts;
  Walk(loop.regions[0], [&](const Instruction& instruction) {
    const std::optional<Division> division = AsDivision(kernel, instruction, forms, ranges);
    if (division && division->dividend == Affine{{{counter, 1}}} && trips % division->divisor == 0)
      parts[division->divisor] |= division->is_remainder ? 1 : 2;
  });
  for (const auto& [divisor, taken] : parts) {
    if (taken == 3 && divisor < trips) return divisor;
  }
  return std::nullopt;
}

/// Emits `body` for each i32 below `count`. It gives the next values of those that it is given.
Regs Repeat(Builder& builder, std::int64_t count, Regs values, const std::function<Regs(Reg, Regs)>& body) {
  std::vector<Type> types;
  for (const Reg value : values) types.push_back(builder.TypeOf(value));
  values.push_back(builder.I32(0));
  const Reg limit = builder.I32(count);
  return builder.Loop(values, types, [&](Label label, Regs now) {
    const Reg trip = now.back();
    now.pop_back();
    builder.When(builder.Binary(Op::kSLe, limit, trip), [&] { builder.Break(label, now); });
    Regs next = body(trip, now);
    next.push_back(builder.Exactly(Op::kAdd, trip, builder.I32(1)));
    builder.Continue(label, next);
  });
}

}  // namespace

bool RecountLoops(Kernel& kernel, const Facts& facts, const Box& box) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  AffineForms forms(kernel, &ranges);
  bool changed = false;
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    const std::optional<Counter> counter = FindCounter(loop, kernel, forms.GetDefinitions(), true);
    if (!counter) return false;
    Recounter recounter(kernel, forms, ranges, loop, *counter);
    if (!recounter.Applies()) return false;
    recounter.Emit(builder);
    return changed = true;
  });
  if (changed) Simplify(kernel);
  return changed;
}

bool NestLoops(Kernel& kernel, const Facts& facts, const Box& box) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  AffineForms forms(kernel, &ranges);
  const Definitions& definitions = forms.GetDefinitions();
  bool changed = false;
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    const std::optional<Counter> counter = FindCounter(loop, kernel, definitions);
    if (!counter || counter->step != 1 || definitions.Constant(counter->first) != 0 ||
        Uses(loop.regions[0], Op::kLoop))
      return false;
    const std::int64_t trips = ConstantTrips(*counter, definitions).value_or(INT64_MAX);
    const std::optional<std::int64_t> length =
        trips <= kMostNestedTrips ? RowLength(kernel, loop, counter->reg, trips, forms, ranges)
                                  : std::nullopt;
    if (!length) return false;
    const Type type = kernel.TypeOf(counter->reg);
    // The old loop stays for its way out, which it takes at once.
    Instruction rest = loop;
    rest.operands = Repeat(builder, trips / *length, loop.operands, [&](Reg row, const Regs& before) {
      const auto step = [&](Reg column, Regs now) {
        const Reg trip = builder.Add(builder.With(Op::kMul, row, *length), column);
        now[counter->parameter] = builder.Resize(trip, type, true);
        return EmitTrip(builder, loop, *counter, now);
      };
      if (*length * CountInstructions(loop.regions[0]) > kLargestUnrolledRow)
        return Repeat(builder, *length, before, step);
      Regs now = before;
      for (std::int64_t column = 0; column < *length; ++column) now = step(builder.I32(column), now);
      return now;
    });
    rest.operands[counter->parameter] = builder.Const(type, trips);
    builder.Append(std::move(rest));
    return changed = true;
  });
  return changed;
}

}  // namespace pbricks::ir
