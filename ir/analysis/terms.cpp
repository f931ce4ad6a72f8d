// Loop distribution, as an analysis. In
//
//   for (k = 0; k < n; ++k) sum += exp(a[k] - top);
//
// only the addition depends on an earlier trip. All else is a function of k, and may run on any worker at
// any time. A store is such a term too if no other trip touches its bytes.
//
// Range analysis may have dropped a check because a check of an earlier trip bounds the counter. A trip that
// runs ahead of its turn is safe all the same if it makes its own checks of the counter before any access.
#include "ir/analysis/terms.hpp"

#include <algorithm>
#include <map>

namespace pbricks::ir {
namespace {

/// What a register's value follows from, within the loop.
enum Origin : std::uint8_t { kCounted = 1, kLoaded = 2, kCarried = 4, kCostly = 8 };

std::optional<Combiner> CombinerOf(Op op) {
  switch (op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kFAdd:
    case Op::kFSub:
    case Op::kFma: return Combiner::kAdd;
    case Op::kMul:
    case Op::kFMul: return Combiner::kMul;
    case Op::kFMin:
    case Op::kSMin: return Combiner::kMin;
    case Op::kFMax:
    case Op::kSMax: return Combiner::kMax;
    case Op::kUMin: return Combiner::kUMin;
    case Op::kUMax: return Combiner::kUMax;
    case Op::kAnd: return Combiner::kAnd;
    case Op::kOr: return Combiner::kOr;
    case Op::kXor: return Combiner::kXor;
    default: return std::nullopt;
  }
}

class TermFinder {
  using Join = LoopTerms::Join;

 public:
  TermFinder(const Kernel& kernel, const Instruction& loop, AffineForms& forms, const Counter& counter)
      : kernel_(kernel),
        loop_(loop),
        body_(loop.regions[0]),
        forms_(forms),
        definitions_(forms.GetDefinitions()),
        found_{counter} {}

  std::optional<LoopTerms> Run(const std::function<bool(const Instruction&)>& may_be_term) && {
    SortParameters();
    HoldTangledStreams();
    Region unloaded;
    for (std::size_t place = 0; place + 1 < body_.size(); ++place) {
      const Instruction& instruction = body_[place];
      if (place == found_.counter.exit) continue;
      const int origin =
          OriginOf(instruction) | (CanMove(instruction) && may_be_term(instruction) ? 0 : kCarried);
      const bool bounds = instruction.op == Op::kCheck || Contains(instruction, IsFault);
      if (bounds && (origin & kCounted) != 0 && (origin & kLoaded) != 0) return std::nullopt;
      if ((origin & kCarried) != 0 && Contains(instruction, CanFault)) return std::nullopt;
      for (const Reg result : instruction.results) origins_[result] = origin;
      if ((origin & kCarried) != 0) Hold(instruction);
      ((origin & kCarried) != 0  ? found_.rest
       : (origin & kLoaded) != 0 ? found_.terms
                                 : unloaded)
          .push_back(instruction);
    }
    found_.terms.insert(found_.terms.begin(), unloaded.begin(), unloaded.end());
    found_.joins = FindJoins();
    Stage();
    if (found_.staged.empty() && !Uses(found_.terms, Op::kStore)) return std::nullopt;
    Walk(found_.terms, [&](const Instruction& access) {
      if (IsAccess(access) && kernel_.objects[access.a].kind == ObjectKind::kStream)
        found_.accesses.push_back(Describe(access));
    });
    return std::move(found_);
  }

 private:
  static bool IsFault(const Instruction& instruction) { return instruction.op == Op::kFault; }
  bool IsInvariant(Reg reg) const { return definitions_[reg].order < definitions_[found_.counter.reg].order; }
  bool IsCarried(Reg reg) { return (origins_[reg] & kCarried) != 0; }

  void SortParameters() {
    found_.inductions = FindInductions(loop_, definitions_);
    for (std::size_t i = 0; i < loop_.parameters.size(); ++i) {
      const bool steps = std::ranges::count(found_.inductions, i, &Induction::parameter) > 0;
      origins_[loop_.parameters[i]] = steps ? kCounted : kCarried;
      if (!steps) found_.carried.push_back(i);
    }
  }

  bool CountsRows(Reg reg) const {
    const Definition row = definitions_[reg];
    return row.op == Op::kUDiv && row.operands[0] == found_.counter.reg &&
           definitions_.Constant(row.operands[1]) >= kLongRow;
  }

  LoopTerms::Access Describe(const Instruction& access) {
    LoopTerms::Access described{access.operands[0], ByteWidth(AccessType(kernel_, access))};
    Affine start = forms_.Of(described.offset);
    for (const Induction& induction : found_.inductions) {
      const Reg reg = loop_.parameters[induction.parameter];
      const auto term = std::ranges::find(start.terms, reg, &Affine::Term::reg);
      // Only the counter is known not to wrap around.
      const bool is_exact = reg == found_.counter.reg || kernel_.TypeOf(reg) == Type::kI64;
      if (term == start.terms.end() || induction.step != kNoReg || !is_exact) continue;
      described.stride += static_cast<std::int64_t>(static_cast<Bits>(term->factor) * induction.constant);
      start = forms_.Substitute(std::move(start), reg, loop_.operands[induction.parameter]);
    }
    described.aligned = start.constant % 16 == 0;
    described.pace = described.stride;
    for (const Affine::Term& term : start.terms) {
      if (!IsInvariant(term.reg)) described.stride = 0;
      if (!IsInvariant(term.reg) && !CountsRows(term.reg)) described.pace = 0;
      described.aligned = described.aligned && term.factor % 16 == 0;
    }
    return described;
  }

  /// Keeps to the rest each object that the loop writes, unless every trip has bytes of its own there.
  void HoldTangledStreams() {
    std::map<std::int64_t, std::vector<const Instruction*>> accesses;
    Walk(body_, [&](const Instruction& access) {
      if (IsAccess(access)) accesses[access.a].push_back(&access);
    });
    for (const auto& [object, list] : accesses) {
      const auto reads = [](const Instruction* access) { return access->op == Op::kLoad; };
      const bool shareable =
          kernel_.objects[object].kind == ObjectKind::kStream || IsReadOnly(kernel_, kernel_.objects[object]);
      if (!shareable || (!std::ranges::all_of(list, reads) && !TripsKeepApart(list))) held_.insert(object);
    }
  }

  bool TripsKeepApart(const std::vector<const Instruction*>& accesses) {
    const Affine first = forms_.Of(accesses[0]->operands[0]);
    Interval bytes;
    for (const Instruction* access : accesses) {
      const Affine& offset = forms_.Of(access->operands[0]);
      if (offset.terms != first.terms || (access->op != Op::kLoad && access->op != Op::kStore)) return false;
      bytes = bytes.Join({offset.constant, offset.constant + ByteWidth(AccessType(kernel_, *access))});
    }
    return bytes.high - bytes.low <= std::abs(Describe(*accesses[0]).stride);
  }

  /// Later accesses of the trip must not overtake those of an instruction of the rest.
  void Hold(const Instruction& instruction) {
    Contains(instruction, [&](const Instruction& access) {
      if (IsAccess(access) && !IsReadOnly(kernel_, kernel_.objects[access.a])) held_.insert(access.a);
      return false;
    });
  }

  bool CanMove(const Instruction& instruction) const {
    return !Contains(instruction, [&](const Instruction& part) {
      if (IsAccess(part)) return held_.contains(part.a);
      const Effect effect = Info(part.op).effect;
      return effect == Effect::kConvergent || (effect == Effect::kWrite && part.op != Op::kCheck);
    });
  }

  int OriginOf(const Instruction& instruction) {
    int origin = 0;
    for (const Reg input : FindInputs({&instruction, 1})) origin |= origins_[input];
    if (instruction.op == Op::kLoad) origin &= ~kCounted;
    if (Contains(instruction, IsAccess)) origin |= kLoaded | kCostly;
    const bool computes_float = !instruction.results.empty() && IsFloat(kernel_.TypeOf(instruction.Result()));
    if (!instruction.regions.empty() || (computes_float && (origin & kCounted) != 0)) origin |= kCostly;
    return origin;
  }

  /// Recognises `running < term ? term : running` and the same with `>`, or an integer minimum or maximum
  /// beside such a test.
  std::optional<Join> SelectionOf(const Definition& next, Reg running) {
    const bool selects = next.op == Op::kSelect && next.operands[2] == running;
    const Reg term = selects || next.operands[0] == running ? next.operands[1] : next.operands[0];
    for (const Instruction& test : found_.rest) {
      if (test.op != Op::kFLt && test.op != Op::kSLt && test.op != Op::kULt) continue;
      const bool rises = test.operands == Regs{running, term};
      if (IsCarried(term) || (!rises && test.operands != Regs{term, running})) continue;
      const Combiner combiner = test.op == Op::kULt ? (rises ? Combiner::kUMax : Combiner::kUMin)
                                                    : (rises ? Combiner::kMax : Combiner::kMin);
      const bool combines = test.op != Op::kFLt && CombinerOf(next.op) == combiner &&
                            std::ranges::count(next.operands, running) == 1;
      if (selects ? next.operands[0] == test.Result() : combines)
        return Join{Join::Kind::kSelected, combiner, test.Result()};
    }
    return std::nullopt;
  }

  std::optional<Join> CombinationOf(const Definition& next, Reg running) {
    const auto place = std::ranges::find(next.operands, running) - next.operands.begin();
    const bool in_place =
        next.op == Op::kFma ? place == 2 : place <= (next.op == Op::kSub || next.op == Op::kFSub ? 0 : 1);
    const auto carried =
        std::ranges::count_if(next.operands, [&](Reg operand) { return IsCarried(operand); });
    const std::optional<Combiner> combiner = CombinerOf(next.op);
    if (!combiner || !in_place || carried != 1 || kernel_.TypeOf(running) == Type::kBool) return std::nullopt;
    return Join{.combiner = *combiner};
  }

  std::optional<std::vector<Join>> FindJoins() {
    const auto next_of = [&](std::size_t place) { return body_.back().operands[found_.carried[place]]; };
    const auto running_at = [&](std::size_t place) { return loop_.parameters[found_.carried[place]]; };
    std::set<Reg> explained;
    std::vector<Join> joins;
    for (std::size_t place = 0; place < found_.carried.size(); ++place) {
      const Definition next = definitions_[next_of(place)];
      std::optional<Join> join = SelectionOf(next, running_at(place));
      if (!join) join = CombinationOf(next, running_at(place));
      const bool follows = next.op == Op::kSelect && next.operands[2] == running_at(place) &&
                           !IsCarried(next.operands[1]) && kernel_.TypeOf(running_at(place)) != Type::kBool;
      if (!join && !follows) return std::nullopt;
      joins.push_back(join.value_or(Join{.kind = Join::Kind::kCompanion, .test = next.operands[0]}));
      explained.insert({next_of(place), joins.back().test});
    }
    for (Join& join : joins) {
      if (join.kind != Join::Kind::kCompanion) continue;
      const auto leads = [&](const Join& other) {
        return other.kind == Join::Kind::kSelected && other.test == join.test;
      };
      join.leader = std::ranges::find_if(joins, leads) - joins.begin();
      if (join.leader == joins.size()) return std::nullopt;
    }
    const auto is_explained = [&](const Instruction& part) {
      return part.results.size() == 1 && explained.contains(part.Result());
    };
    return std::ranges::all_of(found_.rest, is_explained) ? std::optional(joins) : std::nullopt;
  }

  void Stage() {
    std::set<Reg> needed = FindInputs(found_.rest);
    for (const std::size_t parameter : found_.carried) needed.insert(body_.back().operands[parameter]);
    for (const Instruction& term : found_.terms) {
      for (const Reg result : term.results) {
        if ((origins_[result] & kCostly) != 0 && needed.erase(result) > 0) found_.staged.push_back(result);
      }
    }
    const Region again = Slice(found_.terms, needed);
    found_.rest.insert(found_.rest.begin(), again.begin(), again.end());
  }

  const Kernel& kernel_;
  const Instruction& loop_;
  const Region& body_;
  AffineForms& forms_;
  const Definitions& definitions_;
  LoopTerms found_;
  std::map<Reg, int> origins_;
  std::set<std::int64_t> held_;  ///< The objects that only the rest may touch from here on.
};

}  // namespace

std::optional<LoopTerms> FindTerms(const Kernel& kernel, const Instruction& loop, AffineForms& forms,
                                   const std::function<bool(const Instruction&)>& may_be_term) {
  const std::optional<Counter> counter = FindCounter(loop, kernel, forms.GetDefinitions());
  if (!counter || !counter->is_regular) return std::nullopt;
  return TermFinder(kernel, loop, forms, *counter).Run(may_be_term);
}

std::set<Reg> FindUsed(std::span<const Instruction> code) {
  std::set<Reg> used;
  Walk(code, [&](const Instruction& user) { used.insert(user.operands.begin(), user.operands.end()); });
  return used;
}

std::set<Reg> FindInputs(std::span<const Instruction> code) {
  std::set<Reg> inputs = FindUsed(code);
  Walk(code, [&](const Instruction& instruction) {
    for (const Reg result : instruction.results) inputs.erase(result);
    for (const Reg parameter : instruction.parameters) inputs.erase(parameter);
  });
  return inputs;
}

Region Slice(const Region& code, std::set<Reg> wanted) {
  Region slice;
  for (auto instruction = code.rbegin(); instruction != code.rend(); ++instruction) {
    if (std::ranges::none_of(instruction->results, [&](Reg result) { return wanted.contains(result); }))
      continue;
    wanted.merge(FindInputs({&*instruction, 1}));
    slice.push_back(*instruction);
  }
  std::ranges::reverse(slice);
  return slice;
}

}  // namespace pbricks::ir
