// Loop idiom recognition, for the loops that wear a number down to nothing. Their lanes would all wait for
// the one with the most bits.
//
//   for (; v != 0; v &= v - 1) ++c;      =>      c += popcount(v);
//   for (; v > 1; v >>= 1) ++c;          =>      c += width - clz(v >> 1);
//
// The loop may have no effects, and may give only what its counters have reached.
#include "ir/passes/bit_counts.hpp"

#include <algorithm>

#include "ir/analysis/counters.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

/// A loop goes on while `value` is above `floor`.
struct Test {
  Reg value;
  std::int64_t floor;
  bool is_signed;
};

std::optional<Test> ReadTest(const Definition& test, bool stays_if, const Definitions& definitions) {
  const auto [left, right, unused] = test.operands;
  if (test.op == (stays_if ? Op::kNe : Op::kEq) && definitions.Constant(right) == 0)
    return Test{left, 0, false};
  if (test.op != Op::kULt && test.op != Op::kSLt) return std::nullopt;
  const std::int64_t bound = definitions.Constant(stays_if ? left : right).value_or(-1);
  const std::int64_t lowest = stays_if ? 0 : 1;
  if (bound != lowest && bound != lowest + 1) return std::nullopt;
  return Test{stays_if ? right : left, bound - lowest, test.op == Op::kSLt};
}

class BitCounter {
 public:
  BitCounter(const Instruction& loop, const Definitions& definitions)
      : loop_(loop), next_(loop.regions[0].back().operands), definitions_(definitions) {}

  bool Replace(Builder& builder) const {
    const Region& trip = loop_.regions[0];
    const auto has_effect = [](const Instruction& part) { return Info(part.op).effect != Effect::kPure; };
    const auto exit = std::ranges::find_if(trip, has_effect);
    const std::optional<bool> stays_if = StayingOutcome(*exit, loop_.a);
    if (!stays_if || std::any_of(exit + 1, trip.end() - 1, has_effect)) return false;
    const Instruction& leave = exit->regions[*stays_if ? 1 : 0].front();
    const std::optional<Test> test = ReadTest(definitions_[exit->operands[0]], *stays_if, definitions_);
    if (!test || leave.op != Op::kBreak || leave.a != loop_.a) return false;

    const Reg trips = EmitTrips(builder, *test);
    if (trips == kNoReg) return false;
    Regs values;
    for (const Reg result : leave.operands) values.push_back(EmitResult(builder, result, trips));
    if (std::ranges::count(values, kNoReg) > 0) return false;
    builder.Append(Instruction{.op = Op::kBlock,
                               .a = loop_.a,
                               .results = loop_.results,
                               .regions = {{{.op = Op::kBreak, .a = loop_.a, .operands = values}}}});
    return true;
  }

 private:
  /// The place of the parameter that the register is, before or after its step.
  std::size_t PlaceOf(Reg reg) const {
    std::size_t place = 0;
    while (place < next_.size() && reg != loop_.parameters[place] && reg != next_[place]) ++place;
    return place;
  }

  bool ClearsLowestBit(const Definition& step, Reg number) const {
    const Definition less = definitions_[step.operands[step.operands[0] == number ? 1 : 0]];
    return step.op == Op::kAnd && std::ranges::count(step.operands, number) == 1 && less.op == Op::kAdd &&
           less.operands[0] == number && definitions_.Constant(less.operands[1]) == -1;
  }

  Reg EmitTrips(Builder& builder, const Test& test) const {
    const std::size_t place = PlaceOf(test.value);
    if (place == next_.size()) return kNoReg;
    const Reg number = loop_.parameters[place];
    const Definition step = definitions_[next_[place]];
    const bool halves = (step.op == Op::kLShr || (step.op == Op::kAShr && test.is_signed)) &&
                        step.operands[0] == number && definitions_.Constant(step.operands[1]) == 1;
    if (!halves && (test.floor != 0 || !ClearsLowestBit(step, number))) return kNoReg;

    Reg first = loop_.operands[place];
    const Type type = builder.TypeOf(first);
    if (test.value != number)
      first =
          halves ? builder.With(step.op, first, 1) : builder.And(first, builder.With(Op::kAdd, first, -1));
    if (test.is_signed) first = builder.With(Op::kSMax, first, 0);
    if (!halves) return builder.Emit(Op::kPopCount, type, {first});
    const Reg zeros = builder.Emit(Op::kLeadingZeros, type, {builder.With(Op::kLShr, first, test.floor)});
    return builder.Sub(builder.Const(type, BitWidth(type)), zeros);
  }

  Reg EmitResult(Builder& builder, Reg result, Reg trips) const {
    const std::vector<Induction> inductions = FindInductions(loop_, definitions_);
    const auto counter = std::ranges::find(inductions, PlaceOf(result), &Induction::parameter);
    if (counter == inductions.end() || counter->step != kNoReg) return kNoReg;
    const bool is_stepped = result != loop_.parameters[counter->parameter];
    const Reg steps =
        builder.With(Op::kAdd, builder.Resize(trips, builder.TypeOf(result), false), is_stepped ? 1 : 0);
    return builder.Add(loop_.operands[counter->parameter], builder.With(Op::kMul, steps, counter->constant));
  }

  const Instruction& loop_;
  const Regs& next_;
  const Definitions& definitions_;
};

}  // namespace

void CountBits(Kernel& kernel) {
  const Definitions definitions(kernel);
  const auto is_uncounted = [&](const Instruction& loop) {
    return loop.op == Op::kLoop && HasOneWayBack(loop) && !FindCounter(loop, kernel, definitions);
  };
  if (!Contains(kernel.body, is_uncounted)) return;
  bool changed = false;
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    Region code;
    Builder draft(kernel, code);
    if (!is_uncounted(loop) || !BitCounter(loop, definitions).Replace(draft)) return false;
    builder.Append(std::move(code));
    return changed = true;
  });
  if (changed) Simplify(kernel);
}

}  // namespace pbricks::ir
