// Bounds inference, as in Halide: interval arithmetic that is emitted as code, for shapes that are not known
// when the kernel is compiled.
//
//   for (k = 0; k < n; ++k) {                 guard: 0 <= x_first * n && x_last * n + (n - 1) < size
//     check(x * n + k < size);         =>     for (k = 0; k < n; ++k) load(x * n + k)
//     load(x * n + k)
//   }
//
// Each integer gets a register for its least and its greatest value over the box, and a condition under which
// those hold, such as that nothing overflowed. So the arithmetic behind a dropped check cannot wrap, and is
// marked so. A guard that fails is harmless but slow. Therefore checks stay where intervals could be too
// wide: under a branch, or on a value such as `x - k` with `k <= x`, which rises and falls with the same
// variable.
#include "ir/passes/guards.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "ir/analysis/counters.hpp"
#include "ir/analysis/interval.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/signature.hpp"

namespace pbricks::ir {
namespace {

/// All bounds stay within this, and factors within an int, so the guard's own arithmetic cannot overflow.
constexpr std::int64_t kLargest = std::int64_t{1} << 60;
constexpr int kDeepest = 24;

/// Registers of the guard. The bounds are i64, and hold if `valid` does.
struct Span {
  Reg low, high, valid;
  std::uint64_t rises = 0, falls = 0;  ///< A bit for each position and counter.
};

class Guarder {
 public:
  explicit Guarder(Kernel& kernel) : kernel_(kernel), definitions_(kernel), b_(kernel, guard_.code) {
    for (Guard::Corner* corner : {&guard_.first, &guard_.last}) {
      for (Reg& reg : *corner) reg = kernel.NewRegister(Type::kI64);
    }
    guard_.passes = true_ = b_.Bool(true);
    Walk(kernel.body, [this](Instruction& instruction) {
      if (instruction.regions.empty() && instruction.results.size() == 1)
        makers_[instruction.Result()] = &instruction;
    });
  }

  Guard Run() && {
    Visit(kernel_.body);
    return std::move(guard_);
  }

 private:
  void Visit(std::span<Instruction> code) {
    for (Instruction& instruction : code) {
      if (instruction.op == Op::kCheck) Drop(instruction);
      if (instruction.op == Op::kBlock) Visit(instruction.regions[0]);
      if (instruction.op == Op::kLoop) VisitLoop(instruction);
      if (CanLeave(instruction)) return;
    }
  }

  void VisitLoop(Instruction& loop) {
    const std::span body(loop.regions[0]);
    const std::optional<Counter> counter = FindCounter(loop, kernel_, definitions_);
    if (!counter || std::ranges::any_of(body.first(counter->exit), CanLeave)) return Visit(body);
    for (const Instruction& instruction : body.first(counter->exit))
      in_heads_.insert(instruction.results.begin(), instruction.results.end());
    const auto spans = CounterSpans(*counter);
    if (spans) spans_[counter->reg] = spans->first;
    Visit(body.first(counter->exit));
    // Past the exit the counter has one value less, and so has what follows from it.
    for (const Instruction& instruction : body.first(counter->exit)) {
      for (const Reg result : instruction.results) spans_.erase(result);
    }
    if (spans) spans_[counter->reg] = spans->second;
    Visit(body.subspan(counter->exit + 1));
  }

  /// Before the exit, and past it.
  std::optional<std::pair<Span, Span>> CounterSpans(const Counter& counter) {
    const auto first = Of(counter.first), limit = Of(counter.limit);
    if (!first || !limit) return std::nullopt;
    const bool up = counter.step > 0;
    const Reg start = up ? first->low : first->high, latest_start = up ? first->high : first->low;
    const Reg end = b_.With(Op::kAdd, up ? limit->high : limit->low, counter.slack);
    const Reg beyond =
        b_.Binary(up ? Op::kSMax : Op::kSMin, latest_start, b_.With(Op::kAdd, end, counter.step));
    Span head{up ? start : beyond, up ? beyond : start, b_.And(first->valid, limit->valid),
              first->rises | limit->rises | std::uint64_t{1} << variables_++ % 64,
              first->falls | limit->falls};
    const Reg tested = b_.With(Op::kAdd, beyond, counter.lead);
    const Interval values = Interval::Full(kernel_.TypeOf(counter.reg));
    Require(head, b_.And(Within({tested, tested}, values), Within(head, values)));
    if (counter.test == Counter::Test::kUnsigned) {
      Require(head, b_.And(IsNatural(limit->low), IsNatural(up ? start : tested)));
    } else if (counter.test == Counter::Test::kUnequal) {
      const Reg stop = b_.With(Op::kAdd, up ? limit->low : limit->high, counter.slack + counter.step);
      Require(head, up ? b_.Binary(Op::kSLe, latest_start, stop) : b_.Binary(Op::kSLe, stop, latest_start));
    }
    // With longer steps the counter may stop short of `end`.
    Reg reached = end;
    if (std::abs(counter.step) > 1) {
      if (first->low != first->high) return std::nullopt;
      reached = b_.Sub(end, b_.With(Op::kSRem, b_.Sub(end, start), counter.step));
    }
    Span trip = head;
    (up ? trip.high : trip.low) = reached;
    return std::pair(head, trip);
  }

  void Drop(Instruction& check) {
    const Reg condition = check.operands[0];
    const std::optional<Reg> passes = AlwaysHolds(condition);
    if (!passes) return;
    guard_.passes = b_.And(guard_.passes, *passes);
    ++guard_.dropped;
    for (const Reg operand : definitions_[condition].operands) Promise(operand);
    const Reg done = kernel_.NewRegister(Type::kBool);
    check = {.op = Op::kConst, .results = {done}};
  }

  std::optional<Reg> AlwaysHolds(Reg condition) {
    if (const auto same = Invariant(condition)) return same;
    const Definition test = definitions_[condition];
    if (test.op < Op::kSLt || test.op > Op::kULe) return std::nullopt;
    const auto left = Of(test.operands[0]), right = Of(test.operands[1]);
    if (!left || !right || ((left->rises | right->falls) & (left->falls | right->rises)) != 0)
      return std::nullopt;
    const bool strict = test.op == Op::kSLt || test.op == Op::kULt;
    const Reg holds = b_.And(b_.And(left->valid, right->valid),
                             b_.Binary(strict ? Op::kSLt : Op::kSLe, left->high, right->low));
    return test.op < Op::kULt ? holds : b_.And(holds, IsNatural(left->low));
  }

  /// Records what the guard has shown about the arithmetic behind `reg`.
  void Promise(Reg reg) {
    const auto span = spans_.find(reg);
    if (span == spans_.end() || !span->second || !makers_.contains(reg) || Invariant(reg) ||
        !promised_.insert(reg).second)
      return;
    Instruction& maker = *makers_[reg];
    if (!in_heads_.contains(reg)) {
      maker.no_signed_wrap |= MayCarryNoSignedWrap(maker.op);
      if (maker.op == Op::kZExt) maker.op = Op::kSExt;
    }
    for (const Reg operand : maker.operands) Promise(operand);
  }

  /// The guard's copy of a value that is the same throughout the launch.
  std::optional<Reg> Invariant(Reg reg, int depth = 0) {
    if (const auto known = invariants_.find(reg); known != invariants_.end()) return known->second;
    if (!makers_.contains(reg) || depth > kDeepest) return std::nullopt;
    Instruction copy = *makers_[reg];
    const bool is_capture = copy.op == Op::kLoad && kernel_.objects[copy.a].kind == ObjectKind::kHost &&
                            definitions_.Constant(copy.operands[0]);
    const bool computes = Info(copy.op).effect == Effect::kPure && !copy.operands.empty() &&
                          copy.op != Op::kNeighbor &&
                          (!Divides(copy) || definitions_.Constant(copy.operands[1]).value_or(0) > 0);
    if (!is_capture && !computes && copy.op != Op::kConst && copy.op != Op::kExtent) return invariants_[reg];
    for (Reg& operand : copy.operands) {
      const std::optional<Reg> same = Invariant(operand, depth + 1);
      if (!same) return invariants_[reg];
      operand = *same;
    }
    return invariants_[reg] = b_.Emit(copy.op, kernel_.TypeOf(reg), copy.operands, copy.a, copy.b);
  }

  std::optional<Span> Of(Reg reg, int depth = 0) {
    if (const auto known = spans_.find(reg); known != spans_.end()) return known->second;
    if (!IsInteger(kernel_.TypeOf(reg)) || depth > kDeepest) return std::nullopt;
    std::optional<Span> span = Compute(reg, depth + 1);
    if (span) Require(*span, Within(*span, Interval::Full(kernel_.TypeOf(reg))));
    return spans_[reg] = span;
  }

  std::optional<Span> Compute(Reg reg, int depth) {
    if (const auto same = Invariant(reg)) {
      const Reg value = b_.Resize(*same, Type::kI64, true);
      return Span{value, value, true_};
    }
    const Definition self = definitions_[reg];
    if (self.op == Op::kPosition)
      return Span{guard_.first[self.a], guard_.last[self.a], true_, std::uint64_t{1} << self.a};
    const bool converts = self.op == Op::kSExt || self.op == Op::kZExt || self.op == Op::kTrunc;
    if (!converts && Info(self.op).signature != "I:II") return std::nullopt;
    std::optional<Span> left = Of(self.operands[0], depth);
    if (left && self.op == Op::kZExt) Require(*left, IsNatural(left->low));
    if (!left || converts) return left;
    std::optional<Span> right = Of(self.operands[1], depth);
    const auto constant = definitions_.Constant(self.operands[1]);
    if (!right) return std::nullopt;
    if (self.op < Op::kShl || self.op > Op::kAShr)
      return Combine(self.op, *left, *right, constant.value_or(0) < 0);
    if (!constant || *constant < 0 || *constant > 30) return std::nullopt;
    right->low = right->high = b_.I64(std::int64_t{1} << *constant);
    return Combine(self.op == Op::kShl ? Op::kMul : Op::kUDiv, *left, *right, false);
  }

  std::optional<Span> Combine(Op op, Span left, const Span& right, bool by_negative) {
    if (op == Op::kMul && by_negative) std::swap(left.rises, left.falls);
    const bool opposes = op == Op::kSub;
    Span span{kNoReg, kNoReg, b_.And(left.valid, right.valid),
              left.rises | (opposes ? right.falls : right.rises),
              left.falls | (opposes ? right.rises : right.falls)};
    switch (op) {
      case Op::kUMin:
      case Op::kUMax: Require(span, b_.And(IsNatural(left.low), IsNatural(right.low))); [[fallthrough]];
      case Op::kAdd:
      case Op::kSub:
      case Op::kSMin:
      case Op::kSMax:
        span.low = b_.Binary(op, left.low, opposes ? right.high : right.low);
        span.high = b_.Binary(op, left.high, opposes ? right.low : right.high);
        return span;
      case Op::kMul:
        Require(span,
                b_.And(Within(left, Interval::Full(Type::kI32)), Within(right, Interval::Full(Type::kI32))));
        span.low = span.high = b_.Mul(left.low, right.low);
        for (const Reg corner :
             {b_.Mul(left.low, right.high), b_.Mul(left.high, right.low), b_.Mul(left.high, right.high)}) {
          span.low = b_.Binary(Op::kSMin, span.low, corner);
          span.high = b_.Binary(Op::kSMax, span.high, corner);
        }
        return span;
      case Op::kSDiv:
      case Op::kUDiv:
      case Op::kSRem:
      case Op::kURem: {
        if (right.low != right.high) return std::nullopt;
        Require(span, b_.And(IsNatural(left.low), IsNatural(b_.With(Op::kAdd, right.low, -1))));
        const Reg divisor = b_.With(Op::kSMax, right.low, 1);
        const bool divides = op == Op::kSDiv || op == Op::kUDiv;
        span.low = divides ? b_.Binary(Op::kUDiv, left.low, divisor) : b_.I64(0);
        span.high = divides ? b_.Binary(Op::kUDiv, left.high, divisor)
                            : b_.Binary(Op::kSMin, left.high, b_.With(Op::kAdd, divisor, -1));
        return span;
      }
      default: return std::nullopt;
    }
  }

  void Require(Span& span, Reg condition) { span.valid = b_.And(span.valid, condition); }
  Reg IsNatural(Reg value) { return b_.Binary(Op::kSLe, b_.I64(0), value); }
  /// Both ends are tested, since those of a loop without trips are the wrong way round.
  Reg Within(const Span& span, Interval allowed) {
    allowed = allowed.Meet({-kLargest, kLargest});
    const auto fits = [&](Reg value) {
      return b_.With(Op::kULe, b_.With(Op::kAdd, value, -allowed.low), allowed.high - allowed.low);
    };
    const Reg low_fits = fits(span.low);
    return b_.And(low_fits, fits(span.high));
  }

  Kernel& kernel_;
  const Definitions definitions_;
  Guard guard_;
  Builder b_;
  Reg true_ = kNoReg;
  int variables_ = 3;
  std::unordered_map<Reg, Instruction*> makers_;
  std::unordered_map<Reg, std::optional<Reg>> invariants_;
  std::unordered_map<Reg, std::optional<Span>> spans_;
  std::set<Reg> in_heads_;  ///< These are also computed for the counter's last value, which no guard covers.
  std::set<Reg> promised_;
};

}  // namespace

Reg Guard::Emit(Builder& builder, const Corner& from, const Corner& to) const {
  if (dropped == 0) return builder.Bool(true);
  Regs renamed(builder.GetKernel().registers.size(), kNoReg);
  for (int axis = 0; axis < 3; ++axis) {
    renamed[first[axis]] = from[axis];
    renamed[last[axis]] = to[axis];
  }
  builder.Append(Clone(builder.GetKernel(), code, renamed));
  return renamed[passes];
}

Guard GuardChecks(Kernel& kernel) {
  if (!Uses(kernel.body, Op::kCheck)) return {};
  Guard guard = Guarder(kernel).Run();
  Simplify(kernel);
  return guard;
}

}  // namespace pbricks::ir
