#include "ir/analysis/ranges.hpp"

#include <utility>

#include "ir/analysis/loops.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

constexpr std::int64_t kLargestSize = std::int64_t{1} << 62;

using Intervals = std::vector<Interval>;

class RangeFinder {
 public:
  RangeFinder(const Kernel& kernel, const Facts& facts, const Box& box, const AccessVisitor& at_access)
      : kernel_(kernel),
        facts_(facts),
        box_(box),
        at_access_(at_access),
        definitions_(kernel),
        multiples_(FindCounterMultiples(kernel, definitions_)),
        arrivals_(kernel.labels),
        budget_(20'000 + 6 * CountInstructions(kernel.body)) {
    for (const Type type : kernel.registers) current_.push_back(Interval::Full(type));
    ranges_.values = current_;
    ranges_.operands.resize(current_.size(), {Interval::Full(Type::kI64), Interval::Full(Type::kI64)});
    Walk(kernel.body, [this](const Instruction& instruction) {
      if (Info(instruction.op).signature != "b:II") return;
      auto& pairs = instruction.op == Op::kEq || instruction.op == Op::kNe ? equalities_ : orderings_;
      pairs.emplace(instruction.operands[0], instruction.operands[1]);
      pairs.emplace(instruction.operands[1], instruction.operands[0]);
    });
  }

  Ranges Run() && {
    Visit(kernel_.body);
    return std::move(ranges_);
  }

 private:
  /// What the branches to one label have passed.
  struct Arrivals {
    int breaks = 0;
    Intervals results;
    Intervals parameters;
    std::vector<Reg> continued_with;
  };

  /// A value computed before a condition may be bounded by it, so look a few definitions back.
  Interval Get(Reg reg, int depth = 3) const {
    const Definition definition = definitions_[reg];
    const Op op = definition.op;
    const bool unary = op == Op::kSExt || op == Op::kZExt || op == Op::kTrunc;
    const bool binary = op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kShl;
    if (depth == 0 || undo_.empty() || (!unary && !binary)) return current_[reg];
    const Interval left = Get(definition.operands[0], depth - 1);
    const Interval right = binary ? Get(definition.operands[1], depth - 1) : left;
    const Interval both =
        current_[reg].Meet(Bound(op, kernel_.TypeOf(definition.operands[0]), kernel_.TypeOf(reg), left, right,
                                 definition.no_signed_wrap));
    return both.Empty() ? current_[reg] : both;
  }

  Interval RoundInward(Reg reg, Interval interval) const {
    const auto multiple = multiples_.find(reg);
    if (multiple == multiples_.end() || interval.low > INT64_MAX - multiple->second) return interval;
    return {(interval.low + multiple->second - 1) & -multiple->second, interval.high & -multiple->second};
  }

  void Define(Reg reg, Interval interval) {
    if (interval.Empty() || IsFloat(kernel_.TypeOf(reg))) interval = Interval::Full(kernel_.TypeOf(reg));
    ranges_.values[reg] = current_[reg] = RoundInward(reg, interval);
  }

  /// False if the register can hold no such value, so that control cannot be here.
  bool Narrow(Reg reg, Interval interval) {
    interval = RoundInward(reg, interval.Meet(current_[reg]));
    if (interval.Empty()) return false;
    if (interval == current_[reg]) return true;
    undo_.emplace_back(reg, std::exchange(current_[reg], interval));
    const Definition definition = definitions_[reg];
    const Reg source = definition.operands[0];
    if (source == kNoReg || !IsInteger(kernel_.TypeOf(source))) return true;
    if (definition.op == Op::kSExt) return Narrow(source, interval);
    if (definition.op == Op::kZExt && interval.Within(Interval::Full(kernel_.TypeOf(source))))
      return Narrow(source, interval);
    if (definition.op == Op::kTrunc && current_[source].Within(Interval::Full(kernel_.TypeOf(reg))))
      return Narrow(source, interval);
    // `low <= x && x < high` arrives as one unsigned comparison of x - low.
    const auto addend = definitions_.Constant(definition.operands[1]);
    if (definition.op != Op::kAdd || !addend) return true;
    const Type type = kernel_.TypeOf(reg);
    return Narrow(source, Bound(Op::kSub, type, type, interval, Interval::Of(*addend), false));
  }

  bool Assume(Reg condition, bool outcome) {
    const bool known = current_[condition].Single();
    if (!Narrow(condition, Interval::Of(outcome ? 1 : 0))) return false;
    if (known) return true;
    const Definition definition = definitions_[condition];
    const auto [left, right, third] = definition.operands;
    if (definition.op == (outcome ? Op::kAnd : Op::kOr))
      return Assume(left, outcome) && Assume(right, outcome);
    if (definition.op == Op::kXor && definitions_.Constant(right) == 1) return Assume(left, !outcome);
    if (definition.op == Op::kSelect && definitions_.Constant(outcome ? third : right) == (outcome ? 0 : 1)) {
      return Assume(left, outcome) && Assume(outcome ? right : third, outcome);
    }
    if (Info(definition.op).signature != "b:II") return true;
    Interval a = Get(left);
    Interval b = Get(right);
    Constrain(definition.op, outcome, a, b);
    return Narrow(left, a) && Narrow(right, b);
  }

  void Undo(std::size_t mark) {
    for (; undo_.size() > mark; undo_.pop_back()) current_[undo_.back().first] = undo_.back().second;
  }

  void Visit(const Region& region) {
    const std::size_t mark = undo_.size();
    for (const Instruction& instruction : region) {
      --budget_;
      if (!Step(instruction)) break;
    }
    Undo(mark);
  }

  /// False if control never passes the instruction.
  bool Step(const Instruction& instruction) {
    if (!instruction.regions.empty()) return VisitConstruct(instruction);
    if (instruction.op == Op::kCheck) return Assume(instruction.operands[0], true);
    if (IsBranch(instruction)) Arrive(instruction);
    if (IsAccess(instruction)) {
      ranges_.offsets[&instruction] = Get(instruction.operands[0]);
      if (at_access_) at_access_(instruction, [this](Reg reg) { return Get(reg); });
    }
    if (!instruction.results.empty() && !IsFloat(kernel_.TypeOf(instruction.Result()))) {
      Define(instruction.Result(), Compute(instruction));
    }
    return true;
  }

  void Arrive(const Instruction& branch) {
    Arrivals& arrivals = arrivals_[branch.a];
    Intervals& intervals = branch.op == Op::kBreak ? arrivals.results : arrivals.parameters;
    for (std::size_t i = 0; i < intervals.size(); ++i)
      intervals[i] = intervals[i].Join(Get(branch.operands[i]));
    if (branch.op == Op::kBreak) {
      ++arrivals.breaks;
    } else {
      arrivals.continued_with = branch.operands;
    }
  }

  bool VisitConstruct(const Instruction& construct) {
    Arrivals& arrivals = arrivals_[construct.a];
    arrivals = {.results = Intervals(construct.results.size())};
    if (construct.op == Op::kBlock) Visit(construct.regions[0]);
    if (construct.op == Op::kLoop) VisitLoop(construct);
    if (construct.op == Op::kIf) VisitIf(construct);
    for (std::size_t i = 0; i < construct.results.size(); ++i)
      Define(construct.results[i], arrivals.results[i]);
    return arrivals.breaks > 0;
  }

  void VisitIf(const Instruction& construct) {
    std::array<bool, 2> completes{};
    for (int side = 0; side < 2; ++side) {
      const std::size_t mark = undo_.size();
      const int breaks = arrivals_[construct.a].breaks;
      if (Assume(construct.operands[0], side == 0)) Visit(construct.regions[side]);
      completes[side] = arrivals_[construct.a].breaks > breaks;
      Undo(mark);
    }
    if (completes[0] != completes[1]) Assume(construct.operands[0], completes[0]);
  }

  /// Widens the parameters until one more trip stays within them, then tightens them once.
  void VisitLoop(const Instruction& loop) {
    Intervals initial;
    for (const Reg value : loop.operands) initial.push_back(Get(value));
    Intervals assumed = initial;
    bool tightened = false;
    for (int round = 0;; ++round) {
      // Nested loops multiply the rounds, so a large kernel soon gives up on its parameters.
      const bool give_up = budget_ < 0 || round > 6;
      for (std::size_t i = 0; i < assumed.size(); ++i) {
        const Type type = kernel_.TypeOf(loop.parameters[i]);
        if (IsFloat(type) || (give_up && !tightened)) assumed[i] = initial[i] = Interval::Full(type);
        Define(loop.parameters[i], assumed[i]);
      }
      Arrivals& arrivals = arrivals_[loop.a];
      arrivals = {.results = Intervals(loop.results.size()), .parameters = initial};
      Visit(loop.regions[0]);
      if (tightened || arrivals.parameters == assumed) return;
      if (!Widen(loop, assumed, round)) {
        assumed = arrivals.parameters;
        tightened = true;
      }
    }
  }

  bool Widen(const Instruction& loop, Intervals& assumed, int round) const {
    const Arrivals& arrivals = arrivals_[loop.a];
    bool widened = false;
    for (std::size_t i = 0; i < assumed.size(); ++i) {
      const Interval seen = arrivals.parameters[i];
      if (seen.Within(assumed[i])) continue;
      widened = true;
      Interval limit = Interval::Full(kernel_.TypeOf(loop.parameters[i]));
      if (round == 0) {
        limit = StopShortOf(loop.parameters[i], 0, seen, limit);
        limit = StopShortOf(arrivals.continued_with[i], 1, seen, limit);
        limit = StopAt(arrivals.continued_with[i], seen, limit);
      }
      if (seen.low < assumed[i].low) assumed[i].low = limit.low;
      if (seen.high > assumed[i].high) assumed[i].high = limit.high;
    }
    return widened;
  }

  /// A loop that runs while `counter != n` is bounded only if we guess n.
  Interval StopShortOf(Reg counter, int gap, Interval seen, Interval limit) const {
    const auto [first, last] = equalities_.equal_range(counter);
    for (auto entry = first; entry != last; ++entry) {
      const Interval end = current_[entry->second];
      if (!end.Single()) continue;
      if (end.low > seen.high) limit.high = std::min(limit.high, end.low - gap);
      if (end.low < seen.low) limit.low = std::max(limit.low, end.low + gap);
    }
    return limit;
  }

  /// A counter that is tested after its step would wrap around from the end of its type, so guess the bound
  /// that it is tested against.
  Interval StopAt(Reg stepped, Interval seen, Interval limit) const {
    const auto [first, last] = orderings_.equal_range(stepped);
    const Type type = kernel_.TypeOf(stepped);
    if (first == last || type == Type::kI64 || limit != Interval::Full(type)) return limit;
    for (auto entry = first; entry != last; ++entry) seen = seen.Join(current_[entry->second]);
    return seen;
  }

  Interval Measured(int parameter, Measure measure) const {
    if (const Extents* shape = FindShape(kernel_, facts_, parameter))
      return Interval::Of(shape->Get(measure));
    if (measure == Measure::kRank) return {1, 3};
    // An empty stream has few elements, however long its other axes are.
    const bool is_domain = ShapeOwner(kernel_, parameter) == kDomain;
    return {is_domain ? 1 : 0, is_domain || measure == Measure::kSize ? facts_.MostElements() : INT64_MAX};
  }

  Interval FlatIndices() const {
    const Extents* shape = FindShape(kernel_, facts_, kDomain);
    if (shape == nullptr) return {0, std::min(facts_.MostElements() - 1, kLargestSize)};
    const auto flat = [&](const Triple& at, int back) {
      return ((at[2] - back) * shape->lengths[1] + at[1] - back) * shape->lengths[0] + at[0] - back;
    };
    return {flat(box_.begin, 0), flat(box_.end, 1)};
  }

  Interval Positions(std::int64_t axis) const { return {box_.begin[axis], box_.end[axis] - 1}; }

  Interval Neighbors(std::int64_t axis, Interval delta) const {
    const Interval moved = Bound(Op::kAdd, Type::kI64, Type::kI64, Positions(axis), delta, false);
    const Interval length = Measured(kDomain, static_cast<Measure>(axis));
    return {std::clamp<std::int64_t>(moved.low, 0, std::max<std::int64_t>(length.low - 1, 0)),
            std::clamp<std::int64_t>(moved.high, 0, std::max<std::int64_t>(length.high - 1, 0))};
  }

  Interval WithinGroups(const Instruction& instruction) const {
    for (const auto& [parameter, shape] : facts_.shapes) {
      if (parameter == kDomain || kernel_.parameters[parameter].kind != ParameterKind::kGroupItem) continue;
      const std::int64_t length = std::max<std::int64_t>(shape.lengths[instruction.a], 1);
      if (instruction.op == Op::kLocalPosition) return {0, length - 1};
      return {Positions(instruction.a).low / length, Positions(instruction.a).high / length};
    }
    return {0, Positions(instruction.a).high};
  }

  Interval Loaded(const Instruction& load, Interval offset) const {
    const Type type = kernel_.TypeOf(load.Result());
    const auto known = facts_.values.find({static_cast<int>(load.a), offset.low, type});
    if (!offset.Single() || known == facts_.values.end()) return Interval::Full(type);
    return Interval::Of(SignExtend(known->second, type));
  }

  Interval Compute(const Instruction& instruction) {
    const auto& operands = instruction.operands;
    const Type type = kernel_.TypeOf(instruction.Result());
    auto& [left, right] = ranges_.operands[instruction.Result()];
    if (!operands.empty()) left = Get(operands[0]);
    if (operands.size() > 1) right = Get(operands[1]);
    switch (instruction.op) {
      case Op::kConst: return Interval::Of(definitions_.Constant(instruction.Result()).value_or(0));
      case Op::kPosition: return Positions(instruction.a);
      case Op::kIndex: return FlatIndices();
      case Op::kNeighbor: return Neighbors(instruction.a, left);
      case Op::kExtent: return Measured(static_cast<int>(instruction.a), static_cast<Measure>(instruction.b));
      case Op::kStackLimit: return Interval::Of(facts_.stack_limit);
      case Op::kLocalPosition:
      case Op::kGroupPosition: return WithinGroups(instruction);
      case Op::kSubGroupSize: return {1, 64};
      case Op::kLane: return {0, 63};
      case Op::kLoad: return Loaded(instruction, left);
      case Op::kSMax:
        if (IsAbsolute(instruction) && left.low > Interval::Full(type).low)
          return {0, std::max(-left.low, left.high)};
        break;
      case Op::kSelect:
        return Selected(operands[0], true, operands[1]).Join(Selected(operands[0], false, operands[2]));
      default: break;
    }
    if (operands.empty()) return Interval::Full(type);
    return Bound(instruction.op, kernel_.TypeOf(operands[0]), type, left, right, instruction.no_signed_wrap);
  }

  /// True for the maximum of x and 0 - x.
  bool IsAbsolute(const Instruction& maximum) const {
    const Definition negation = definitions_[maximum.operands[1]];
    return negation.op == Op::kSub && definitions_.Constant(negation.operands[0]) == 0 &&
           negation.operands[1] == maximum.operands[0];
  }

  Interval Selected(Reg condition, bool outcome, Reg value) {
    const std::size_t mark = undo_.size();
    const Interval interval = Assume(condition, outcome) ? Get(value) : Interval{};
    Undo(mark);
    return interval;
  }

  const Kernel& kernel_;
  const Facts& facts_;
  const Box& box_;
  const AccessVisitor& at_access_;
  Definitions definitions_;
  std::unordered_map<Reg, std::int64_t> multiples_;
  Ranges ranges_;
  Intervals current_;
  std::vector<std::pair<Reg, Interval>> undo_;
  std::vector<Arrivals> arrivals_;
  std::unordered_multimap<Reg, Reg> equalities_;
  std::unordered_multimap<Reg, Reg> orderings_;
  std::int64_t budget_;
};

}  // namespace

Ranges FindRanges(const Kernel& kernel, const Facts& facts, const Box& box, const AccessVisitor& at_access) {
  return RangeFinder(kernel, facts, box, at_access).Run();
}

Box DomainBounds(const Facts& facts) {
  if (const auto domain = facts.shapes.find(kDomain); domain != facts.shapes.end())
    return {.end = domain->second.lengths};
  const std::int64_t longest = std::min(facts.MostElements(), kLargestSize);
  return {.end = {longest, longest, longest}};
}

int ShapeOwner(const Kernel& kernel, int parameter) {
  if (parameter == kDomain) return kDomain;
  const ParameterKind kind = kernel.parameters[parameter].kind;
  const bool shares =
      kind == ParameterKind::kInput || kind == ParameterKind::kOutput || kind == ParameterKind::kItem;
  return shares ? kDomain : parameter;
}

const Extents* FindShape(const Kernel& kernel, const Facts& facts, int parameter) {
  const auto found = facts.shapes.find(ShapeOwner(kernel, parameter));
  return found == facts.shapes.end() ? nullptr : &found->second;
}

}  // namespace pbricks::ir
