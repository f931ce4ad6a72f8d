// Loop collapsing, without a division where that can be:
//
//   for (j = 0; j < 100; ++j)
//     for (k = 0; k < 200; ++k) sum += a[200 * j + k];      =>      for (k = 0; k < 20000; ++k) sum += a[k];
//
// It is sound if the counters decide nothing but their loops' exits and sums that are offsets, and if a step
// of the outer counter moves each offset as far as all the inner trips do. Otherwise the one loop divides its
// counter to get the two old ones, which only long rows are worth.
#include "ir/passes/collapse.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/counters.hpp"
#include "ir/analysis/terms.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

constexpr std::int64_t kMostTrips = 1 << 28;

/// A loop that counts up by one, first tests, and then gives what it carries.
struct Count {
  Counter counter;
  std::int64_t trips = 0;
};

bool IsPure(const Instruction& instruction) { return Info(instruction.op).effect == Effect::kPure; }

/// The values in the places of a loop's parameters, without the counter's.
Regs Carried(Regs values, const Count& count) {
  values.erase(values.begin() + static_cast<std::ptrdiff_t>(count.counter.parameter));
  return values;
}

class Nest {
 public:
  Nest(const Kernel& kernel, AffineForms& forms, const Instruction& outer)
      : kernel_(kernel), forms_(forms), definitions_(forms.GetDefinitions()), outer_(outer) {}

  bool Collapses() {
    const std::optional<Count> outer = CountOf(outer_);
    if (!outer) return false;
    const Region& body = outer_.regions[0];
    for (std::size_t place = 0; place + 1 < body.size(); ++place) {
      if (place == outer->counter.exit || IsPure(body[place])) continue;
      if (inner_ != nullptr) return false;
      inner_ = &body[place];
    }
    const std::optional<Count> inner = inner_ != nullptr ? CountOf(*inner_) : std::nullopt;
    if (!inner || inner->trips > kMostTrips / outer->trips) return false;
    rows_ = *outer;
    columns_ = *inner;
    if (!HandsOn()) return false;
    divides_ = !OffsetsRunOn();
    return !divides_ || (columns_.trips >= kLongRow && !Uses(inner_->regions[0], Op::kLoop));
  }

  void Emit(Builder& builder) const { divides_ ? EmitDividing(builder) : EmitRunningOn(builder); }

 private:
  void EmitDividing(Builder& builder) const {
    Kernel& kernel = builder.GetKernel();
    Regs initial = Carried(outer_.operands, rows_);
    std::vector<Type> types;
    for (const Reg value : initial) types.push_back(kernel.TypeOf(value));
    initial.push_back(builder.I32(0));
    const Reg trips = builder.I32(rows_.trips * columns_.trips);
    Region code;
    Builder b(kernel, code);
    b.Loop(initial, types, [&](Label label, Regs now) {
      const Reg trip = now.back();
      now.pop_back();
      b.When(b.Binary(Op::kSLe, trips, trip), [&] { b.Break(label, now); });
      const Reg row = b.With(Op::kUDiv, trip, columns_.trips);
      const Reg column = b.Exactly(Op::kSub, trip, b.Exactly(Op::kMul, row, b.I32(columns_.trips)));
      Regs names(kernel.registers.size(), kNoReg);
      names[rows_.counter.reg] = CounterIn(b, rows_, row);
      for (const Instruction& instruction : outer_.regions[0]) {
        if (&instruction == inner_) break;
        if (IsPure(instruction)) b.Append(Clone(kernel, {&instruction, 1}, names));
      }
      now.insert(now.begin() + static_cast<std::ptrdiff_t>(columns_.counter.parameter),
                 CounterIn(b, columns_, column));
      Instruction inner = *inner_;
      inner.operands = now;
      Regs next = Carried(EmitTrip(b, Clone(kernel, {&inner, 1}, names)[0], columns_.counter, now), columns_);
      next.push_back(b.Exactly(Op::kAdd, trip, b.I32(1)));
      b.Continue(label, next);
    });
    code.back().results = outer_.results;
    builder.Append(std::move(code));
  }

  Reg CounterIn(Builder& builder, const Count& count, Reg trip) const {
    const Type type = builder.TypeOf(count.counter.reg);
    const Reg first = builder.Const(type, *definitions_.Constant(count.counter.first));
    return builder.Exactly(Op::kAdd, builder.Resize(trip, type, true), first);
  }

  void EmitRunningOn(Builder& builder) const {
    Kernel& kernel = builder.GetKernel();
    const Type type = kernel.TypeOf(columns_.counter.reg);
    Instruction loop = *inner_;
    Region test;
    Builder tester(kernel, test);
    const Reg end =
        tester.Const(type, *definitions_.Constant(columns_.counter.first) + rows_.trips * columns_.trips);
    tester.When(tester.Binary(Op::kSLe, end, columns_.counter.reg),
                [&] { tester.Break(loop.a, Carried(loop.parameters, columns_)); });
    Region& trip = loop.regions[0];
    trip.insert(trip.erase(trip.begin() + static_cast<std::ptrdiff_t>(columns_.counter.exit)), test.begin(),
                test.end());

    Region once;
    for (const Instruction& instruction : outer_.regions[0]) {
      if (&instruction == inner_) break;
      if (IsPure(instruction)) once.push_back(instruction);
    }
    once.push_back(std::move(loop));
    Regs names(kernel.registers.size(), kNoReg);
    for (std::size_t i = 0; i < outer_.parameters.size(); ++i)
      names[outer_.parameters[i]] = outer_.operands[i];
    once = Clone(kernel, once, names);
    once.back().results = outer_.results;
    builder.Append(std::move(once));
  }

  std::optional<Count> CountOf(const Instruction& loop) const {
    const std::optional<Counter> counter = FindCounter(loop, kernel_, definitions_);
    const auto trips = counter ? ConstantTrips(*counter, definitions_) : std::nullopt;
    if (!trips || counter->step != 1 ||
        !std::ranges::all_of(std::span(loop.regions[0]).first(counter->exit), IsPure))
      return std::nullopt;
    const Count count{*counter, *trips};
    const auto gives_carried = [&](const Region& side) {
      return side.size() == 1 && side[0].a == loop.a && side[0].operands == Carried(loop.parameters, count);
    };
    return std::ranges::any_of(loop.regions[0][counter->exit].regions, gives_carried) ? std::optional(count)
                                                                                      : std::nullopt;
  }

  /// The outer loop carries just what the inner one does, and nothing else looks at it.
  bool HandsOn() const {
    const Regs carried = Carried(outer_.parameters, rows_);
    if (carried != Carried(inner_->operands, columns_) ||
        inner_->results != Carried(outer_.regions[0].back().operands, rows_))
      return false;
    std::set<Reg> used = FindInputs(inner_->regions[0]);
    for (const Instruction& instruction : outer_.regions[0]) {
      if (IsPure(instruction)) used.insert(instruction.operands.begin(), instruction.operands.end());
    }
    return std::ranges::none_of(carried, [&](Reg value) { return used.contains(value); });
  }

  bool OffsetsRunOn() {
    std::set<Reg> counted{rows_.counter.reg, columns_.counter.reg};
    const auto is_counted = [&](Reg reg) { return counted.contains(reg); };
    const Instruction* const exits[] = {&outer_.regions[0][rows_.counter.exit],
                                        &inner_->regions[0][columns_.counter.exit]};
    return !Contains(outer_.regions[0], [&](const Instruction& user) {
      Regs operands = user.operands;
      if (std::ranges::count(exits, &user) > 0) return false;
      if (user.op == Op::kContinue && user.a == outer_.a) operands = Carried(operands, rows_);
      if (user.op == Op::kContinue && user.a == inner_->a) operands = Carried(operands, columns_);
      if (IsAccess(user) && RunsOn(operands[0], counted)) operands.erase(operands.begin());
      if (std::ranges::none_of(operands, is_counted)) return false;
      if (IsPure(user)) counted.insert(user.Result());
      return !IsPure(user);
    });
  }

  bool RunsOn(Reg offset, const std::set<Reg>& counted) {
    Bits gap = 0;
    for (const Affine::Term& term : forms_.Of(offset).terms) {
      if (term.reg == rows_.counter.reg) {
        gap += term.factor;
      } else if (term.reg == columns_.counter.reg) {
        gap -= static_cast<Bits>(term.factor) * columns_.trips;
      } else if (counted.contains(term.reg)) {
        return false;
      }
    }
    return gap == 0;
  }

  const Kernel& kernel_;
  AffineForms& forms_;
  const Definitions& definitions_;
  const Instruction& outer_;
  const Instruction* inner_ = nullptr;
  Count rows_;
  Count columns_;
  bool divides_ = false;
};

}  // namespace

void CollapseLoops(Kernel& kernel) {
  // The forms describe the kernel as it was, so a deeper nest takes a round for each level.
  for (bool changed = true; std::exchange(changed, false);) {
    AffineForms forms(kernel);
    Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
      Nest nest(kernel, forms, loop);
      if (changed || !nest.Collapses()) return false;
      nest.Emit(builder);
      return changed = true;
    });
    if (changed) Simplify(kernel);
  }
}

}  // namespace pbricks::ir
