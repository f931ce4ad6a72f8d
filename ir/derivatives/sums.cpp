// The derivative of a load is an addition to the slot that it read, and many elements may read one slot.
// Each such term takes the first of these ways that its offset allows:
//
//   no other element has the slot     it is added in place
//   a neighbour                       the slot's element gathers it (stencil_sums.cpp)
//   a slot that all elements read     it joins a reduction
//   affine in positions and a trip    the slot's element loops over its readers (axis_sums.cpp)
//   any slot of a small stream        it is added to a worker's own copy of that (table_sums.cpp)
//   anything else                     it joins a sum of integers (exact_sums.cpp)
#include "ir/derivatives/sums.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis/usage.hpp"
#include "ir/derivatives/inductions.hpp"
#include "ir/derivatives/localize.hpp"
#include "ir/derivatives/partial_sums.hpp"
#include "ir/derivatives/readers.hpp"
#include "ir/derivatives/repairs.hpp"
#include "ir/derivatives/rules.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// Each takes a register in every lane, and a parameter.
constexpr std::size_t kMostReductions = 32;
constexpr std::ptrdiff_t kManyTerms = 8;

class SumPlanner {
 public:
  SumPlanner(Draft reversed, std::vector<Target> targets, const Question& question, Derivative& derivative)
      : sums_(std::move(reversed), question, derivative),
        main_(sums_.main),
        kernel_(main_.kernel),
        targets_(std::move(targets)) {}

  void Run() {
    FindTerms();
    const Usage usage = FindUsage(kernel_);
    for (Target& target : targets_) {
      if (target.HasDomainShape()) TakeOwn(target);
      const bool is_own = usage.parameters[kernel_.objects[target.object].parameter].own_element;
      if (!target.HasDomainShape() && (is_own || RoleOf(target).in_rows || IsOneToOne(target)))
        plain_.insert(target.object);
      if (target.kind == ParameterKind::kScatter)
        sums_.derivative.wants_shapes |= !plain_.contains(target.object) && HasStatic(target);
    }
    const auto is_settled = [this](const Target& target) {
      return plain_.contains(target.object) || target.kind == ParameterKind::kScatter || target.terms.empty();
    };
    for (Target& target : targets_) {
      if (!is_settled(target)) continue;
      if (!std::ranges::all_of(targets_, is_settled) && IsOnlyTaken(target)) ClearLast(target);
      target.terms.clear();
    }
    SumStencils(sums_, targets_);
    for (Target& target : targets_)
      sums_.question.shapes.empty() ? PlanForAnyShape(target) : PlanForShapes(target);
    ChangeMain();
    if (!sums_.question.may_reorder) SumExactly(sums_, targets_);
    AddPasses();
  }

 private:
  /// A slot that all elements add to, and the reduction that stands for it.
  struct Total {
    const Target* target;
    Reg offset;
    Type type;
    int parameter;
    int cell;  ///< The private object with the element's share.
  };

  const Role& RoleOf(const Target& target) const { return sums_.question.roles[target.parameter]; }

  bool IsOneToOne(const Target& target) const {
    return !sums_.question.shapes.empty() && ReaderFinder(sums_, target).IsOneToOne();
  }

  void PlanForAnyShape(Target& target) {
    TakeUniform(target);
    sums_.derivative.wants_shapes |= HasStatic(target);
    if (!target.terms.empty() && !target.HasDomainShape() && sums_.question.may_fold)
      sums_.derivative.tables.push_back(TableOf(sums_, target));
  }

  /// True if many terms of one loop need the same dear work, as the weights of a neuron need its sum. Along
  /// the axes each of their slots would repeat it.
  bool SharesDearTrip(const Target& target) {
    const auto first =
        std::ranges::find_if(target.terms, [](const Term& term) { return !term.loops.empty(); });
    if (first == target.terms.end()) return false;
    const auto peers = std::ranges::count(target.terms, first->loops, &Term::loops);
    return peers >= kManyTerms &&
           4 * CostOf(kernel_, sums_.Slice({first, 1})) > CostOf(kernel_, sums_.Slice(target.terms));
  }

  void PlanForShapes(Target& target) {
    if (target.terms.empty()) return;
    target.slots = sums_.question.shapes.at(target.HasDomainShape() ? kDomain : target.parameter);
    std::set<Reg> uniform;
    for (const Term& term : target.terms) {
      if (sums_.IsUniform(term.access.operands[0])) uniform.insert(term.access.operands[0]);
    }
    if (totals_.size() + uniform.size() > kMostReductions || SharesDearTrip(target))
      SumInTable(sums_, target);
    TakeUniform(target);
    SumAlongAxes(sums_, target);
    SumInTable(sums_, target);
  }

  /// The elements that can get to an access with those bounds.
  Box BoxWithin(const Bounds& bounds, const Facts& facts) const {
    const Box whole = DomainBounds(facts);
    Box box = whole;
    for (const Instruction& place : places_) {
      if (place.op == Op::kIndex && (whole.end[1] > 1 || whole.end[2] > 1)) continue;
      const Interval range = bounds(place.Result()).Meet({box.begin[place.a], box.end[place.a] - 1});
      if (range.Empty()) continue;
      box.begin[place.a] = range.low;
      box.end[place.a] = range.high + 1;
    }
    return box;
  }

  void FindTerms() {
    Walk(kernel_.body, [this](const Instruction& one) {
      if (one.op == Op::kPosition || one.op == Op::kIndex) places_.push_back(one);
    });
    AffineForms forms(kernel_, &sums_.ranges);
    const std::map<Reg, Induction> counters = FindInductions(kernel_, sums_.ranges);
    std::map<const Instruction*, Term> terms;
    const Facts facts{.shapes = sums_.question.shapes, .stack_limit = INT32_MAX};
    FindRanges(kernel_, facts, DomainBounds(facts), [&](const Instruction& access, const Bounds& bounds) {
      if (std::ranges::count(targets_, access.a, &Target::object) == 0) return;
      terms[&access].box = BoxWithin(bounds, facts);
      std::map<Reg, Interval>& known = terms[&access].bounds;
      for (const Affine::Term& term : forms.Of(access.operands[0]).terms) {
        known[term.reg] = bounds(term.reg);
        if (const auto counter = counters.find(term.reg); counter != counters.end())
          known[counter->second.first] = bounds(counter->second.first);
      }
    });
    std::vector<Label> loops;
    const std::function<void(const Region&)> visit = [&](const Region& region) {
      for (const Instruction& instruction : region) {
        if (instruction.op == Op::kLoop) loops.push_back(instruction.a);
        for (const Region& inner : instruction.regions) visit(inner);
        if (instruction.op == Op::kLoop) loops.pop_back();
        const auto target = std::ranges::find(targets_, instruction.a, &Target::object);
        if (!IsAccess(instruction) || target == targets_.end()) continue;
        target->terms.push_back({instruction, AccessType(kernel_, instruction), loops,
                                 forms.Of(instruction.operands[0]), terms[&instruction].bounds,
                                 terms[&instruction].box});
      }
    };
    visit(kernel_.body);
  }

  /// True if no data decides the register.
  bool IsStatic(Reg reg, std::set<Reg>& seen) const {
    const auto found = sums_.definitions.find(reg);
    if (!seen.insert(reg).second || found == sums_.definitions.end()) return true;
    if (found->second.op == Op::kLoad) return sums_.IsUniform(reg);
    return std::ranges::all_of(found->second.operands, [&](Reg operand) { return IsStatic(operand, seen); });
  }

  bool HasStatic(const Target& target) const {
    return sums_.question.shapes.empty() && std::ranges::any_of(target.terms, [this](const Term& term) {
             std::set<Reg> seen;
             return IsStatic(term.access.operands[0], seen);
           });
  }

  /// True for the derivative of a scatter whose slots the original writes at most once, and never reads.
  bool IsOnlyTaken(const Target& target) const {
    std::set<std::int64_t> offsets;
    return plain_.contains(target.object) && !RoleOf(target).in_rows && !target.terms.empty() &&
           std::ranges::all_of(target.terms, [&](const Term& term) {
             return term.access.op == Op::kAtomic &&
                    static_cast<Combiner>(term.access.b) == Combiner::kExchange && term.loops.empty() &&
                    term.offset.terms == target.terms[0].offset.terms &&
                    offsets.insert(term.offset.constant).second;
           });
  }

  /// A last pass clears those slots. Until then they do not change, so other elements may read them too.
  void ClearLast(const Target& target) {
    const auto takes = [&](const Instruction& one) {
      return one.op == Op::kAtomic && one.a == target.object;
    };
    Draft clearing = Only(main_, takes);
    if (Uses(clearing.kernel.body, Op::kLoop)) return;
    Expand(clearing.kernel, [&](Builder& builder, const Instruction& one, Reg& replacement) {
      if (takes(one)) replacement = MakePlain(builder, one);
      return takes(one);
    });
    clearings_.push_back(Finish(std::move(clearing)));
    const int given = main_.AddLike(target.object, ParameterKind::kGather, main_.SourceOf(target.object));
    Walk(kernel_.body, [&](Instruction& one) {
      if (!takes(one)) return;
      const int width = ByteWidth(kernel_.TypeOf(one.Result()));
      one = {.op = Op::kLoad, .a = given, .b = width, .results = one.results, .operands = {one.operands[0]}};
      sums_.definitions[one.Result()] = one;
    });
  }

  void TakeOwn(Target& target) {
    const std::int64_t size = main_.ParameterOf(target.object).element_size;
    std::erase_if(target.terms, [&](const Term& term) {
      bool has_index = false;
      Interval member = Interval::Of(term.offset.constant);
      for (const auto [reg, factor] : term.offset.terms) {
        const auto definition = sums_.definitions.find(reg);
        if (definition != sums_.definitions.end() && definition->second.op == Op::kIndex && factor == size) {
          has_index = true;
          continue;
        }
        if (!term.bounds.contains(reg)) return false;
        const Interval part =
            Bound(Op::kMul, Type::kI64, Type::kI64, term.bounds.at(reg), Interval::Of(factor), false);
        member = Bound(Op::kAdd, Type::kI64, Type::kI64, member, part, false);
      }
      return has_index && member.Within({0, size - ByteWidth(term.type)});
    });
  }

  void TakeUniform(Target& target) {
    std::erase_if(target.terms, [&](const Term& term) {
      const Reg offset = term.access.operands[0];
      if (!sums_.IsUniform(offset)) return false;
      auto total = std::ranges::find_if(totals_, [&](const Total& known) {
        return known.target == &target && known.offset == offset && known.type == term.type;
      });
      if (total == totals_.end()) {
        if (totals_.size() == kMostReductions) return false;
        const int width = ByteWidth(term.type);
        const Source source = AddTemporary(sums_.derivative, {width, kSingle, 0});
        total = totals_.insert(
            total, {&target, offset, term.type, main_.AddParameter(ParameterKind::kReduce, width, source),
                    kernel_.AddObject({.size = width, .alignment = width})});
      }
      sums_.replacements[term.Name()] = [value = term.access.operands[1],
                                         cell = total->cell](Builder& builder) {
        AddInPlace(builder, cell, builder.I64(0), value);
      };
      return true;
    });
  }

  static Reg MakePlain(Builder& builder, const Instruction& atomic) {
    const auto object = static_cast<int>(atomic.a);
    const Reg old = builder.Load(builder.TypeOf(atomic.Result()), object, atomic.operands[0]);
    builder.Store(object, atomic.operands[0],
                  builder.Combine(static_cast<Combiner>(atomic.b), old, atomic.operands[1]));
    return old;
  }

  void ChangeMain() {
    Expand(kernel_, [&](Builder& builder, const Instruction& instruction, Reg&) {
      if (instruction.op == Op::kLoop && sums_.prologues.contains(instruction.a)) {
        Instruction loop = instruction;
        loop.regions[0].clear();
        Builder trip(kernel_, loop.regions[0]);
        const auto [first, last] = sums_.prologues.equal_range(loop.a);
        for (auto prologue = first; prologue != last; ++prologue) prologue->second(builder, trip);
        trip.Append(instruction.regions[0]);
        builder.Append(std::move(loop));
        return true;
      }
      if (instruction.op != Op::kAtomic || !sums_.replacements.contains(instruction.Result())) return false;
      sums_.replacements[instruction.Result()](builder);
      return true;
    });
    main_.AtEnd().Append(std::move(sums_.epilogue));
    Expand(kernel_, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
      if (instruction.op == Op::kAtomic && plain_.contains(instruction.a))
        replacement = MakePlain(builder, instruction);
      return replacement != kNoReg;
    });
    ReduceShares();
    for (const auto& [object, numbers] : sums_.stagings) Localize(kernel_, object, numbers, true);
  }

  /// Each element adds to a reduction once, at its end.
  void ReduceShares() {
    std::vector<int> cells;
    for (const Total& total : totals_) {
      main_.Prepend(
          [&](Builder& start) { start.Store(total.cell, start.I64(0), Real(start, total.type, -0.0)); });
      Builder end = main_.AtEnd();
      end.Do(Op::kReduce, {end.Load(total.type, total.cell, end.I64(0))}, total.parameter,
             static_cast<std::int64_t>(Combiner::kAdd));
      cells.push_back(total.cell);
    }
    Promote(kernel_, cells);
  }

  /// Notes that a pass adds to a target. True if it may write all of it in place of that.
  bool Claim(const Target& target, bool covers_it) {
    Effort& effort = sums_.derivative.efforts[target.parameter];
    if (effort != Effort::kNone) return false;
    effort = covers_it && RoleOf(target).is_fresh ? Effort::kWrites : Effort::kAdds;
    return effort == Effort::kWrites;
  }

  void AddToOwnSlots(Draft& pass, const Target& target) {
    pass.ParameterOf(target.object).kind = ParameterKind::kOutput;
    Localize(pass.kernel, target.object, RoleOf(target).active, Claim(target, true));
  }

  /// A pass without groups that reads what the main one has written.
  Draft StartLater(Region body, int domain) const {
    Draft pass = main_.Blank();
    pass.kernel.body = std::move(body);
    for (std::size_t index = 0; index < pass.sources.size(); ++index) {
      ParameterKind& kind = pass.kernel.parameters[index].kind;
      const bool is_placed = kind == ParameterKind::kInput || kind == ParameterKind::kOutput;
      if (kind < ParameterKind::kConstant)
        kind = is_placed && domain == kDomain ? ParameterKind::kInput : ParameterKind::kGather;
    }
    return pass;
  }

  Pass AddTotals() {
    Draft pass = StartLater({}, kSingle);
    Builder builder = pass.AtEnd();
    for (const Total& total : totals_) {
      const int object = pass.kernel.AddObject(
          {.kind = ObjectKind::kStream, .parameter = total.parameter, .alignment = ByteWidth(total.type)});
      pass.ParameterOf(total.target->object).kind = ParameterKind::kScatter;
      Claim(*total.target, false);
      const Reg sum = builder.Load(total.type, object, builder.I64(0));
      // If no element made the load, its offset may lie outside the stream.
      builder.When(builder.Binary(Op::kFNe, sum, builder.Const(total.type, 0)), [&] {
        AddInPlace(builder, total.target->object, sums_.RepeatUniform(builder, total.offset), sum);
      });
    }
    return Finish(std::move(pass), {kSingle});
  }

  void AddPartialPass(const Target& target, PartialSums partial) {
    Draft pass = StartLater(std::move(partial.code), kSingle);
    pass.ParameterOf(partial.object).kind =
        partial.has_all_slots ? ParameterKind::kScatter : ParameterKind::kOutput;
    if (!partial.has_all_slots) Localize(pass.kernel, partial.object, RoleOf(target).active, true);
    AddWithRepair(sums_.derivative, std::move(pass), {kSingle, partial.domain});
  }

  void AddPasses() {
    Draft first = main_;
    for (const Target& target : targets_) {
      if (!Contains(kernel_.body,
                    [&](const Instruction& one) { return IsAccess(one) && one.a == target.object; }))
        continue;
      if (target.HasDomainShape() && target.terms.empty()) {
        AddToOwnSlots(first, target);
      } else {
        Claim(target, false);
      }
    }
    AddWithRepair(sums_.derivative, std::move(first));
    for (Target& target : targets_) {
      for (PartialSums& partial : target.partials) {
        std::vector<PartialSums> joins = JoinParts(sums_, target, partial);
        AddPartialPass(target, std::move(partial));
        for (PartialSums& join : joins) AddPartialPass(target, std::move(join));
      }
      if (target.collector.empty()) continue;
      const int domain = target.HasDomainShape() ? kDomain : target.parameter;
      Draft pass = StartLater(std::move(target.collector), domain);
      AddToOwnSlots(pass, target);
      AddWithRepair(sums_.derivative, std::move(pass),
                    {domain, target.is_folded ? std::optional(target.slots) : std::nullopt});
    }
    if (!totals_.empty()) sums_.derivative.passes.push_back(AddTotals());
    std::ranges::move(clearings_, std::back_inserter(sums_.derivative.passes));
  }

  Sums sums_;
  Draft& main_;
  Kernel& kernel_;
  std::vector<Target> targets_;
  std::set<std::int64_t> plain_;  ///< The objects whose atomics need not be atomic.
  std::vector<Total> totals_;
  std::vector<Pass> clearings_;
  Region places_;  ///< The instructions that give the element's position.
};

}  // namespace

void OrderSums(Draft reversed, std::vector<Target> targets, const Question& question,
               Derivative& derivative) {
  SumPlanner(std::move(reversed), std::move(targets), question, derivative).Run();
}

}  // namespace pbricks::ir::derivatives
