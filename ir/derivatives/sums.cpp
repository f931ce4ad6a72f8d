// The derivative of a load is an addition to the slot that it read, and many elements may read one slot.
// Each such term takes the first of these ways that its offset allows:
//
//   no other element has the slot     it is added in place
//   a neighbour                       the slot's element gathers it (stencil_sums.cpp)
//   a slot that all elements read     it joins a reduction
//   affine in positions and a trip    the slot's element loops over its readers (axis_sums.cpp)
//   anything else                     it joins a sum of integers (exact_sums.cpp)
#include "ir/derivatives/sums.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis/usage.hpp"
#include "ir/derivatives/inductions.hpp"
#include "ir/derivatives/localize.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// Each takes a register in every lane, and a parameter.
constexpr std::size_t kMostReductions = 32;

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
      if (!target.HasDomainShape() && (is_own || RoleOf(target).in_rows || IsOneToOne(sums_, target)))
        plain_.insert(target.object);
      if (target.kind == ParameterKind::kScatter)
        sums_.derivative.wants_shapes |= !plain_.contains(target.object) && HasStatic(target);
      if (plain_.contains(target.object) || target.kind == ParameterKind::kScatter) target.terms.clear();
    }
    SumStencils(sums_, targets_);
    for (Target& target : targets_) {
      TakeUniform(target);
      if (!sums_.question.shapes.empty()) SumAlongAxes(sums_, target);
      sums_.derivative.wants_shapes |= HasStatic(target);
    }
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
  };

  const Role& RoleOf(const Target& target) const { return sums_.question.roles[target.parameter]; }

  void FindTerms() {
    AffineForms forms(kernel_, &sums_.ranges);
    const std::map<Reg, Induction> counters = FindInductions(kernel_, sums_.ranges);
    std::map<const Instruction*, Term> terms;
    const Facts facts{.shapes = sums_.question.shapes, .stack_limit = INT32_MAX};
    FindRanges(kernel_, facts, DomainBounds(facts), [&](const Instruction& access, const Bounds& bounds) {
      if (std::ranges::count(targets_, access.a, &Target::object) == 0) return;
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
                                 forms.Of(instruction.operands[0]), terms[&instruction].bounds});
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
            total, {&target, offset, term.type, main_.AddParameter(ParameterKind::kReduce, width, source)});
      }
      sums_.replacements[term.Name()] = [value = term.access.operands[1],
                                         parameter = total->parameter](Builder& builder) {
        builder.Do(Op::kReduce, {value}, parameter, static_cast<std::int64_t>(Combiner::kAdd));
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
    for (const auto& [object, numbers] : sums_.stagings) Localize(kernel_, object, numbers, true);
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
    return Finish(std::move(pass), kSingle);
  }

  void AddPasses() {
    Expand(kernel_, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
      if (instruction.op == Op::kAtomic && plain_.contains(instruction.a))
        replacement = MakePlain(builder, instruction);
      return replacement != kNoReg;
    });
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
    std::vector<Pass>& passes = sums_.derivative.passes;
    passes.push_back(Finish(std::move(first)));
    for (Target& target : targets_) {
      if (target.collector.empty()) continue;
      const int domain = target.HasDomainShape() ? kDomain : target.parameter;
      Draft pass = StartLater(std::move(target.collector), domain);
      AddToOwnSlots(pass, target);
      passes.push_back(Finish(std::move(pass), domain));
    }
    if (!totals_.empty()) passes.push_back(AddTotals());
  }

  Sums sums_;
  Draft& main_;
  Kernel& kernel_;
  std::vector<Target> targets_;
  std::set<std::int64_t> plain_;  ///< The objects whose atomics need not be atomic.
  std::vector<Total> totals_;
};

}  // namespace

void OrderSums(Draft reversed, std::vector<Target> targets, const Question& question,
               Derivative& derivative) {
  SumPlanner(std::move(reversed), std::move(targets), question, derivative).Run();
}

}  // namespace pbricks::ir::derivatives
