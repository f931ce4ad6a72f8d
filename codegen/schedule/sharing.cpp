#include "codegen/schedule/sharing.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/analysis/uniformity.hpp"
#include "ir/analysis/usage.hpp"

namespace pbricks::codegen {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Reg;

/// These bound the team's memory: for the values of one trip, and for those that an element lends to a loop.
constexpr std::int64_t kMostStagedBytes = 128;
constexpr std::size_t kMostLentValues = 12;
/// Accesses further apart than this share no sector of the cache with the next trip's.
constexpr std::int64_t kLongestStride = 32;
constexpr std::int64_t kLongestCopied = 200;

bool HasLoop(const ir::Region& region) { return ir::Uses(region, Op::kLoop); }

/// Brings the loops in a last or nearly last branch to the top level. Every other way through the branch gets
/// its own copy of what follows, and then leaves by a break to `done`, as an early `return` does.
void Straighten(ir::Kernel& kernel, ir::Label done) {
  ir::Region& code = kernel.body;
  const auto last = std::ranges::find_if(code | std::views::reverse, [](const Instruction& instruction) {
    return std::ranges::any_of(instruction.regions, HasLoop) || instruction.op == Op::kLoop;
  });
  if (last == code.rend() || last->op == Op::kLoop || std::ranges::count_if(last->regions, HasLoop) > 1)
    return;
  const ir::Region tail(last.base(), code.end());
  if (ir::CountInstructions(tail) > kLongestCopied) return;
  Instruction construct = std::move(*last);
  code.erase(std::prev(last.base()), code.end());

  const ir::Regs results = std::exchange(construct.results, {});
  const ir::Label inside = kernel.NewLabel();
  ir::Region before = std::exchange(code, {std::move(construct)});
  const ir::Label label = std::exchange(code[0].a, inside);
  ir::Expand(kernel, [&](ir::Builder& builder, const Instruction& leave, Reg&) {
    if (leave.op != Op::kBreak || leave.a != label) return false;
    ir::Regs names(kernel.registers.size(), ir::kNoReg);
    for (std::size_t i = 0; i < results.size(); ++i) names[results[i]] = leave.operands[i];
    builder.Append(ir::Clone(kernel, tail, names));
    if (tail.empty() || !ir::IsTerminator(tail.back())) builder.Break(done);
    return true;
  });
  const ir::Region longer =
      std::exchange(*std::ranges::find_if(code[0].regions, HasLoop), {{.op = Op::kBreak, .a = inside}});
  if (code[0].op == Op::kIf) before.push_back(std::move(code[0]));
  before.insert(before.end(), longer.begin(), longer.end() - (longer.back().op == Op::kBreak ? 1 : 0));
  code = std::move(before);
  Straighten(kernel, done);
}

class SharingFinder {
 public:
  /// The kernel's body is a block, which `done` names.
  SharingFinder(const ir::Kernel& kernel, Axes team, bool reused_only)
      : kernel_(kernel), forms_(kernel), team_(team), reused_only_(reused_only) {
    found_.axes.resize(kernel.registers.size());
    for (int axis = 0; axis < 3; ++axis) {
      if ((team >> axis & 1) == 0) continue;
      const ir::Uniformity along = ir::FindUniformity(kernel, [axis](const Instruction& source) {
        return source.op == Op::kPosition && source.a == axis ? ir::kVarying : ir::kUniform;
      });
      for (Reg reg = 0; reg < found_.axes.size(); ++reg)
        found_.axes[reg] |= along.IsUniform(reg) ? 0 : 1U << axis;
    }
    found_.done = kernel.body[0].a;
  }

  Sharing Run() && {
    ir::Region code = kernel_.body[0].regions[0];
    if (code.back().op == Op::kBreak) code.pop_back();
    for (Instruction& instruction : code) {
      if (IsRecipe(instruction)) {
        recipes_.insert(instruction.Result());
        found_.recipes.push_back(std::move(instruction));
      } else if (!Share(instruction)) {
        may_have_ended_ = may_have_ended_ || ir::CanLeave(instruction);
        (found_.loops.empty() ? found_.start : found_.loops.back().after).push_back(std::move(instruction));
      }
    }
    return std::move(found_);
  }

 private:
  bool IsRecipe(const Instruction& instruction) const {
    if (!std::ranges::all_of(instruction.operands, [&](Reg operand) { return recipes_.contains(operand); }))
      return false;
    const auto last = forms_.GetDefinitions().Constant(
        instruction.operands.empty() ? ir::kNoReg : instruction.operands.back());
    if (instruction.op == Op::kLoad) {
      const ir::Object& object = kernel_.objects[instruction.a];
      return object.kind == ir::ObjectKind::kHost && last &&
             !ir::IsOutside(object, *last, kernel_.TypeOf(instruction.Result()));
    }
    if (ir::Info(instruction.op).effect != ir::Effect::kPure) return false;
    return !ir::IsFloat(kernel_.TypeOf(instruction.Result())) ? !ir::Divides(instruction) || last > 0
                                                              : instruction.op == Op::kConst;
  }

  bool IsSameForAll(Reg reg) const {
    return forms_.GetDefinitions().Constant(reg) || (recipes_.contains(reg) && found_.axes[reg] == 0);
  }

  bool Share(const Instruction& loop) {
    const std::optional<ir::Counter> counter = ir::FindCounter(loop, kernel_, forms_.GetDefinitions());
    if (!counter) return false;
    const bool packed = !IsSameForAll(counter->first) && !IsSameForAll(counter->limit);
    const bool ragged = may_have_ended_ || !IsSameForAll(counter->first) || !IsSameForAll(counter->limit);
    if (ragged && reused_only_) return false;
    std::optional<ir::LoopTerms> parts = ir::FindTerms(kernel_, loop, forms_, [&](const Instruction& term) {
      const auto stores = [](const Instruction& part) { return part.op == Op::kStore; };
      if ((packed || reused_only_) && ir::Contains(term, stores)) return false;
      const auto is_own = [&](Reg result) { return found_.axes[result] == team_; };
      return !reused_only_ ||
             (!ir::Contains(term, ir::CanFault) && std::ranges::none_of(term.results, is_own));
    });
    if (!parts) return false;
    std::int64_t bytes = 0;
    for (const Reg value : parts->staged) bytes += ir::ByteWidth(kernel_.TypeOf(value));
    std::set<Reg> lent = ir::FindInputs(parts->terms);
    std::erase_if(lent, [&](Reg input) { return recipes_.contains(input); });
    if (bytes > kMostStagedBytes || lent_ + lent.size() > kMostLentValues) return false;
    lent_ += lent.size();
    found_.loops.push_back({loop, std::move(*parts), ragged, packed});
    may_have_ended_ = may_have_ended_ || ir::CanLeave(loop);
    return true;
  }

  const ir::Kernel& kernel_;
  ir::AffineForms forms_;
  Axes team_;
  bool reused_only_;
  Sharing found_;
  std::set<Reg> recipes_;
  std::size_t lent_ = 0;
  bool may_have_ended_ = false;
};

}  // namespace

Axes AxesOf(const ir::Triple& lengths) {
  return (lengths[0] > 1 ? 1 : 0) | (lengths[1] > 1 ? 2 : 0) | (lengths[2] > 1 ? 4 : 0);
}

Sharing FindSharing(ir::Kernel& kernel, Axes team, bool reused_only) {
  const ir::Label done = kernel.NewLabel();
  Straighten(kernel, done);
  ir::Region code = std::exchange(kernel.body, {});
  if (code.empty() || !ir::IsTerminator(code.back())) code.push_back({.op = Op::kBreak, .a = done});
  kernel.body.push_back({.op = Op::kBlock, .a = done, .regions = {std::move(code)}});
  return SharingFinder(kernel, team, reused_only).Run();
}

bool RunsAlongTrips(const Sharing& sharing, const SharedLoop& shared, Axes axes) {
  return std::ranges::any_of(shared.parts.accesses, [&](const ir::LoopTerms::Access& access) {
    return sharing.axes[access.offset] == axes && access.pace != 0 && std::abs(access.pace) <= kLongestStride;
  });
}

bool HasFloatingSums(const ir::Kernel& kernel, const SharedLoop& shared) {
  for (std::size_t i = 0; shared.parts.joins && i < shared.parts.carried.size(); ++i) {
    const ir::Type type = kernel.TypeOf(shared.loop.parameters[shared.parts.carried[i]]);
    const ir::LoopTerms::Join& join = (*shared.parts.joins)[i];
    if (ir::IsFloat(type) && join.kind == ir::LoopTerms::Join::Kind::kCombined &&
        join.combiner <= ir::Combiner::kMul)
      return true;
  }
  return false;
}

}  // namespace pbricks::codegen
