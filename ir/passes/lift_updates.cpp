// Partial if-conversion. A team can share a loop's loads only if they stand apart from its running values:
//
//   if (a[k] > 0) sum += b[k];      =>      term = a[k] > 0 ? b[k] : 0;
//                                           sum = a[k] > 0 ? sum + term : sum;
//
// What moves is arithmetic without effects, so it does no harm in the trips that did not ask for it.
#include "ir/passes/lift_updates.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/analysis/terms.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

constexpr std::size_t kMostLifted = 24;

class Lifter {
 public:
  Lifter(Kernel& kernel, const Instruction& loop, const Definitions& definitions)
      : kernel_(kernel), running_(loop.parameters.begin(), loop.parameters.end()) {
    for (const Induction& induction : FindInductions(loop, definitions))
      running_.erase(loop.parameters[induction.parameter]);
  }

  void Rebuild(Region& region) {
    Builder builder(kernel_, region);
    for (Instruction& instruction : std::exchange(region, {})) {
      const bool is_branch = instruction.op == Op::kIf && !CanLeave(instruction);
      if (is_branch) std::ranges::for_each(instruction.regions, [this](Region& side) { Rebuild(side); });
      if (is_branch && Lift(builder, instruction)) continue;
      if (Runs(instruction)) running_.insert(instruction.results.begin(), instruction.results.end());
      builder.Append(std::move(instruction));
    }
  }

 private:
  bool Runs(const Instruction& instruction) const {
    return std::ranges::any_of(FindInputs({&instruction, 1}),
                               [&](Reg reg) { return running_.contains(reg); });
  }

  bool CanLiftFrom(const Region& side, Label label) const {
    const std::span code = std::span(side).first(side.size() - 1);
    return side.back().op == Op::kBreak && side.back().a == label &&
           std::ranges::none_of(code, [&](const Instruction& part) {
             return CanLeave(part) ||
                    (Runs(part) && (Info(part.op).effect != Effect::kPure || Divides(part)));
           });
  }

  bool Lift(Builder& builder, Instruction branch) {
    if (running_.contains(branch.operands[0]) || !Runs(branch) ||
        !std::ranges::all_of(branch.regions, [&](const Region& side) { return CanLiftFrom(side, branch.a); }))
      return false;
    const Regs results = std::exchange(branch.results, {});
    const std::array<Regs, 2> given{branch.regions[0].back().operands, branch.regions[1].back().operands};
    Region lifted;
    for (Region& side : branch.regions) {
      side.pop_back();
      const auto runs = [this](const Instruction& part) { return Runs(part); };
      std::ranges::copy_if(side, std::back_inserter(lifted), runs);
      std::erase_if(side, runs);
    }
    if (lifted.size() > kMostLifted) return false;
    for (Instruction& update : lifted) update.no_signed_wrap = false;
    for (std::size_t i = 0; i < results.size(); ++i)
      lifted.push_back({.op = Op::kSelect,
                        .results = {results[i]},
                        .operands = {branch.operands[0], given[0][i], given[1][i]}});
    Export(branch, FindInputs(lifted));
    builder.Append(std::move(branch));
    for (Instruction& update : lifted) {
      if (Runs(update)) running_.insert(update.Result());
      builder.Append(std::move(update));
    }
    return true;
  }

  /// Ends both sides, so that the branch gives those of `wanted` that either defines, or else zeros.
  void Export(Instruction& branch, const std::set<Reg>& wanted) const {
    std::array<Regs, 2> names;
    for (int side = 0; side < 2; ++side) {
      for (const Instruction& part : branch.regions[side])
        std::ranges::copy_if(part.results, std::back_inserter(branch.results),
                             [&](Reg result) { return wanted.contains(result); });
      branch.regions[side] = Clone(kernel_, branch.regions[side], names[side]);
      names[side].resize(kernel_.registers.size(), kNoReg);
    }
    for (int side = 0; side < 2; ++side) {
      Builder builder(kernel_, branch.regions[side]);
      Regs values;
      for (const Reg result : branch.results)
        values.push_back(names[side][result] != kNoReg ? names[side][result]
                                                       : builder.Const(kernel_.TypeOf(result), 0));
      builder.Break(branch.a, values);
    }
  }

  Kernel& kernel_;
  std::set<Reg> running_;  ///< The registers that depend on an earlier trip.
};

}  // namespace

void LiftUpdates(Kernel& kernel) {
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    const std::optional<Counter> counter = FindCounter(loop, kernel, definitions);
    if (!counter || !counter->is_regular) return false;
    Instruction lifted = loop;
    Lifter(kernel, loop, definitions).Rebuild(lifted.regions[0]);
    builder.Append(std::move(lifted));
    return true;
  });
  Simplify(kernel);
}

}  // namespace pbricks::ir
