// Loop versioning for code motion. A load that might see the loop's own stores keeps the loop from being
// vectorised, although it nearly never does:
//
//   for (j = k + 1; j < n; ++j)                 if (&a[i][k] is not in a[i][k + 1] to a[i][n - 1]) {
//     a[i][j] -= a[i][k] * a[k][j];      =>       t = a[i][k]; for (...) a[i][j] -= t * a[k][j];
//                                               } else the loop as it was
//
// The slot must have been loaded on every way to the loop, as by a peeled trip, so the new load needs no
// check.
#include "ir/passes/held_loads.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/counters.hpp"

namespace pbricks::ir {
namespace {

/// With these, the bytes that a loop stores to are far fewer than 2^63.
constexpr std::int64_t kMostTrips = INT32_MAX;
constexpr std::int64_t kWidestStep = 1 << 20;

class Holder {
 public:
  Holder(Kernel& kernel, bool are_aliased) : kernel_(kernel), forms_(kernel), are_aliased_(are_aliased) {}

  void Visit(Region& region) {
    const std::size_t outer = loads_.size();
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      if (instruction.op == Op::kLoad) loads_.push_back(instruction);
      if (instruction.op == Op::kLoop && Version(builder, instruction)) continue;
      for (Region& inner : instruction.regions) Visit(inner);
      builder.Append(std::move(instruction));
    }
    loads_.resize(outer);
  }

 private:
  bool WasLoaded(const Instruction& load) const {
    return load.op == Op::kLoad && kernel_.objects[load.a].kind == ObjectKind::kStream &&
           std::ranges::any_of(loads_, [&](const Instruction& earlier) {
             return earlier.a == load.a && earlier.operands == load.operands &&
                    AccessType(kernel_, earlier) == AccessType(kernel_, load);
           });
  }

  /// The bytes that the offset moves in a trip, if nothing else than the counter changes it.
  std::optional<std::int64_t> StepOf(Reg offset, const Counter& counter) {
    const Definitions& definitions = forms_.GetDefinitions();
    std::int64_t factor = 0;
    for (const Affine::Term& term : forms_.Of(offset).terms) {
      if (term.reg == counter.reg) {
        factor = term.factor;
      } else if (definitions[term.reg].order >= definitions[counter.reg].order) {
        return std::nullopt;
      }
    }
    return Interval::Of(factor).Within({-kWidestStep / counter.step, kWidestStep / counter.step})
               ? std::optional(factor * counter.step)
               : std::nullopt;
  }

  /// Emits whether none of the store's trips touches the load's bytes.
  Reg EmitMisses(Builder& builder, const Instruction& store, const Instruction& load, const Counter& counter,
                 Reg trips) {
    const std::int64_t step = StepOf(store.operands[0], counter).value_or(0);
    const Reg span = builder.With(Op::kMul, builder.With(Op::kAdd, trips, -1), std::abs(step));
    Reg lowest =
        Materialize(builder, forms_.Substitute(forms_.Of(store.operands[0]), counter.reg, counter.first));
    if (step < 0) lowest = builder.Sub(lowest, span);
    const int reach = ByteWidth(AccessType(kernel_, load)) - 1;
    const Reg distance = builder.Sub(builder.With(Op::kAdd, load.operands[0], reach), lowest);
    return builder.Binary(
        Op::kULe, builder.With(Op::kAdd, span, reach + ByteWidth(AccessType(kernel_, store))), distance);
  }

  bool Version(Builder& builder, Instruction& loop) {
    const Region& trip = loop.regions[0];
    const std::optional<Counter> counter = FindCounter(loop, kernel_, forms_.GetDefinitions());
    if (!counter || !counter->is_regular || counter->step < 0 || Uses(trip, Op::kLoop)) return false;
    Region stores;
    Walk(trip, [&](const Instruction& access) {
      if (IsAccess(access) && access.op != Op::kLoad) stores.push_back(access);
    });
    const auto is_held = [&](const Instruction& load) {
      const auto is_known = [&](const Instruction& store) {
        if (store.a != load.a) return !are_aliased_ || IsPrivate(kernel_.objects[store.a]);
        return store.op == Op::kStore && StepOf(store.operands[0], *counter).has_value();
      };
      return WasLoaded(load) && std::ranges::count(stores, load.a, &Instruction::a) > 0 &&
             std::ranges::all_of(stores, is_known);
    };
    // The trip that leaves must store nothing, and other elements must have no way to say that they have.
    const auto may_store = [](const Instruction& part) { return Info(part.op).effect != Effect::kPure; };
    const auto orders = [](const Instruction& part) {
      return part.op == Op::kFence || Info(part.op).effect == Effect::kConvergent;
    };
    const std::span head = std::span(trip).first(counter->exit);
    if (std::ranges::none_of(trip, is_held) || std::ranges::any_of(head, may_store) ||
        Contains(trip[counter->exit], IsAccess) || Contains(trip, orders))
      return false;

    Instruction fast = loop;
    Region code;
    const Reg trips = EmitTripsLeft(builder, *counter, counter->first, forms_.GetDefinitions());
    Reg may_hold = builder.With(Op::kULt, builder.With(Op::kAdd, trips, -1), kMostTrips);
    std::erase_if(fast.regions[0], [&](const Instruction& load) {
      if (!is_held(load)) return false;
      for (const Instruction& store : stores) {
        if (store.a == load.a)
          may_hold = builder.And(may_hold, EmitMisses(builder, store, load, *counter, trips));
      }
      code.push_back(load);
      return true;
    });
    code.push_back(std::move(fast));

    Instruction choice{
        .op = Op::kIf, .a = kernel_.NewLabel(), .results = loop.results, .operands = {may_hold}};
    for (const Region& version : {code, Region{loop}}) {
      Regs names;
      Region& side = choice.regions.emplace_back(Clone(kernel_, version, names));
      side.push_back({.op = Op::kBreak, .a = choice.a, .operands = side.back().results});
    }
    builder.Append(std::move(choice));
    return true;
  }

  Kernel& kernel_;
  AffineForms forms_;
  bool are_aliased_;
  Region loads_;  ///< Those that have run on every way to here.
};

}  // namespace

void HoldLoads(Kernel& kernel, bool are_aliased) { Holder(kernel, are_aliased).Visit(kernel.body); }

}  // namespace pbricks::ir
