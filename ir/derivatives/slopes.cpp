// Preaccumulation. A loop that depends on few active numbers runs in forward mode, with one direction for
// each of them. That gives the slopes of its results without a log, and the reversal sees only a product:
//
//   %y = loop (%s = 1) {                %value, %slope = loop (%s = 1, %ds = 0) {
//     ...                                 ...
//     %t = fmul %s, %x           ->       %t = fmul %s, %x;  %dt = fadd (fmul %ds, %x), %s
//     continue %t                         continue %t, %dt
//   }                                   }
//                                       %y = fma %slope, %x, %value    ; only in its derivative
//
// A loop that only adds up needs no log, but it runs twice if the reversal needs its result. Slopes can make
// one run of those two. The loop then stays beside the new one, for the derivatives of its loads alone.
#include "ir/derivatives/slopes.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis/counters.hpp"
#include "ir/derivatives/rules.hpp"
#include "ir/derivatives/tangents.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// More would not stay in registers.
constexpr std::int64_t kMostSlopes = 48;
/// In runs of the trip: what one direction costs, and what the reversal of a logged loop does.
constexpr double kDirectionCost = 1.5;
constexpr double kReversalCost = 4.5;

/// A value that depends on the inputs through one other, its root, changes by a multiple of the root's
/// change. All directions compute the same factor, so they share it once the kernel is simplified.
class Chains {
 public:
  Chains(const Primal& primal, const Regs& inputs, Tangents& tangents)
      : primal_(primal), definitions_(primal.draft.kernel), tangents_(tangents) {
    for (const Reg input : inputs) chains_[input] = {input};
  }

  bool Take(Builder& builder, const Instruction& one) {
    if (Info(one.op).effect != Effect::kPure || !primal_.IsActive(one.Result())) return false;
    std::set<Reg> roots;
    for (const Reg operand : one.operands) roots.insert(ChainOf(operand).root);
    roots.erase(kNoReg);
    chains_[one.Result()] = {roots.empty() ? kNoReg : one.Result()};
    if (roots.size() != 1 || one.op == Op::kFloatToFloat) return false;
    builder.Append(one);
    Reg sum = kNoReg;
    for (std::size_t i = 0; i < one.operands.size(); ++i) {
      const auto [root, factor] = ChainOf(one.operands[i]);
      if (root == kNoReg) continue;
      const Reg change = factor != kNoReg ? factor : Real(builder, builder.TypeOf(root), 1);
      const Reg term = Scale(builder, one, i, change, definitions_, std::identity{});
      if (term != kNoReg) sum = sum == kNoReg ? term : builder.Binary(Op::kFAdd, sum, term);
    }
    const Reg root = sum != kNoReg ? *roots.begin() : kNoReg;
    chains_[one.Result()] = {root, sum};
    if (root != kNoReg && tangents_[root] != kNoReg)
      tangents_[one.Result()] = Product(builder, tangents_[root], sum);
    return true;
  }

 private:
  struct Chain {
    Reg root = kNoReg;    ///< kNoReg if no input reaches it.
    Reg factor = kNoReg;  ///< kNoReg for a root itself.
  };

  Chain ChainOf(Reg reg) const {
    if (const auto known = chains_.find(reg); known != chains_.end()) return known->second;
    return {primal_.IsActive(reg) && definitions_[reg].op != Op::kLoad ? reg : kNoReg};
  }

  const Primal& primal_;
  const Definitions definitions_;
  Tangents& tangents_;
  std::map<Reg, Chain> chains_;
};

class SlopeCarrier {
 public:
  SlopeCarrier(const Primal& primal, const std::map<Label, LoopPlan>& loops, bool in_sums)
      : primal_(primal),
        loops_(loops),
        in_sums_(in_sums),
        sloped_{primal.draft.kernel},
        kernel_(sloped_.kernel) {
    for (Reg reg = 0; reg < kernel_.registers.size(); ++reg) sloped_.active.push_back(primal.IsActive(reg));
  }

  Reversible Run() && {
    Visit(kernel_.body);
    sloped_.active.resize(kernel_.registers.size());
    return std::move(sloped_);
  }

 private:
  void Visit(Region& region) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      const bool is_sum = in_sums_ && IsPlainSum(instruction);
      if ((is_sum || (IsSmallestAroundLog(instruction) && IsSelfContained(instruction))) &&
          Pays(instruction, is_sum)) {
        Carry(builder, instruction, is_sum);
        continue;
      }
      for (Region& inner : instruction.regions) Visit(inner);
      builder.Append(std::move(instruction));
    }
  }

  bool IsLogged(const Instruction& loop) const {
    const auto plan = loop.op == Op::kLoop ? loops_.find(loop.a) : loops_.end();
    return plan != loops_.end() && !plan->second.is_independent;
  }

  /// True for a logged loop, or for a construct that such a loop may leave for.
  bool IsSmallestAroundLog(const Instruction& construct) const {
    return IsLogged(construct) ||
           Contains(construct, [this](const Instruction& loop) { return IsLogged(loop) && CanLeave(loop); });
  }

  /// True if active numbers enter only as registers, and leave only as its results.
  bool IsSelfContained(const Instruction& construct) const {
    return !CanLeave(construct) && !Contains(construct, [this](const Instruction& one) {
      const auto is_active = [this](Reg reg) { return primal_.IsActive(reg); };
      if (one.op == Op::kLoad) return is_active(one.Result());
      if (IsAccess(one)) return static_cast<bool>(primal_.contents.objects[one.a]);
      return Info(one.op).effect == Effect::kConvergent ||
             (one.op == Op::kReduce && is_active(one.operands[0]));
    });
  }

  /// True for a loop without a log that changes nothing but its results.
  bool IsPlainSum(const Instruction& loop) const {
    return loop.op == Op::kLoop && !CanLeave(loop) && !Contains(loop, [this](const Instruction& one) {
             if (one.op == Op::kLoad) return !IsReadOnly(kernel_, kernel_.objects[one.a]);
             return IsLogged(one) || IsAccess(one) || Reduces(one) ||
                    Info(one.op).effect == Effect::kConvergent;
           });
  }

  Regs InputsOf(const Instruction& construct) const {
    std::set<Reg> seen;
    Regs inputs;
    const Region code{construct};
    Walk(code, [&](const Instruction& one) {
      for (const Reg operand : one.operands) {
        if (primal_.IsActive(operand) && seen.insert(operand).second) inputs.push_back(operand);
      }
      seen.insert(one.results.begin(), one.results.end());
      seen.insert(one.parameters.begin(), one.parameters.end());
    });
    return inputs;
  }

  bool Pays(const Instruction& construct, bool is_sum) const {
    double operations = 0;
    double logged_bytes = 0;
    std::int64_t carried = 0;
    const Region code{construct};
    Walk(code, [&](const Instruction& one) {
      if (Info(one.op).effect == Effect::kPure && primal_.IsActive(one.Result())) ++operations;
      for (const Reg parameter : one.parameters) {
        if (!primal_.IsActive(parameter)) continue;
        ++carried;
        // A bounded log is likely to stay in a cache.
        if (IsLogged(one) && !loops_.at(one.a).most_records)
          logged_bytes += ByteWidth(kernel_.TypeOf(parameter));
      }
    });
    const std::int64_t directions = std::ssize(InputsOf(construct));
    if (is_sum && directions == 0) return false;
    return directions * carried <= kMostSlopes &&
           static_cast<double>(directions) * kDirectionCost * operations <=
               kReversalCost * operations + 2 * kOperationsPerByte * logged_bytes;
  }

  void Carry(Builder& builder, Instruction construct, bool keeps_loads) {
    const Regs inputs = InputsOf(construct);
    const Regs results = construct.results;
    Region code{construct};
    std::vector<Regs> slopes(results.size());
    for (const Reg input : inputs) {
      Tangents tangents(primal_, kernel_);
      tangents[input] = Real(builder, kernel_.TypeOf(input), 1);
      Chains chains(primal_, inputs, tangents);
      tangents.AddTo(code, [&](Builder& inner, const Instruction& one) { return chains.Take(inner, one); });
      for (std::size_t i = 0; i < results.size(); ++i) slopes[i].push_back(tangents[results[i]]);
    }
    // New registers are passive, so nothing below leads back to the inputs but the links.
    Regs renamed(kernel_.registers.size(), kNoReg);
    for (const Reg input : inputs) renamed[input] = builder.Select(builder.Bool(true), input, input);
    builder.Append(Clone(kernel_, code, renamed));
    if (keeps_loads) {
      for (Reg& result : construct.results) result = NewLike(result, primal_.IsActive(result));
      Region kept{construct};
      Walk(kept, [&](Instruction& one) {
        for (Reg& operand : one.operands)
          operand = std::ranges::count(inputs, operand) > 0 ? renamed[operand] : operand;
      });
      builder.Append(std::move(kept));
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      Reg value = renamed[results[i]];
      if (primal_.IsActive(results[i])) {
        for (std::size_t j = 0; j < inputs.size(); ++j)
          value = Link(builder, renamed[slopes[i][j]], inputs[j], value);
        if (keeps_loads)
          value = Link(builder, Real(builder, kernel_.TypeOf(value), 1), construct.results[i], value);
      }
      const Reg always = builder.Bool(true);
      builder.Append(
          Instruction{.op = Op::kSelect, .results = {results[i]}, .operands = {always, value, value}});
    }
  }

  Reg Link(Builder& builder, Reg slope, Reg input, Reg value) {
    const Type type = kernel_.TypeOf(value);
    if (kernel_.TypeOf(input) != type)
      SetActive(input = builder.Emit(Op::kFloatToFloat, type, {input}), true);
    const Reg link = builder.Emit(Op::kFma, type, {slope, input, value});
    SetActive(link, true);
    sloped_.links.insert(link);
    return link;
  }

  Reg NewLike(Reg like, bool is_active) {
    const Reg reg = kernel_.NewRegister(kernel_.TypeOf(like));
    SetActive(reg, is_active);
    return reg;
  }

  void SetActive(Reg reg, bool is_active) {
    sloped_.active.resize(kernel_.registers.size());
    sloped_.active[reg] = is_active;
  }

  const Primal& primal_;
  const std::map<Label, LoopPlan>& loops_;
  const bool in_sums_;
  Reversible sloped_;
  Kernel& kernel_;
};

}  // namespace

Reversible CarrySlopes(const Primal& primal, const std::map<Label, LoopPlan>& loops, bool in_sums) {
  return SlopeCarrier(primal, loops, in_sums).Run();
}

}  // namespace pbricks::ir::derivatives
