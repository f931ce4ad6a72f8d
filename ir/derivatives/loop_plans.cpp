// A loop needs no log if its trips do not depend on each other's active values, except through sums that
// are only ever added to. The derivative of such a sum is the same in every trip: that of the loop's result.
#include "ir/derivatives/loop_plans.hpp"

#include <algorithm>
#include <utility>

#include "ir/derivatives/single_exits.hpp"
#include "ir/derivatives/slopes.hpp"

namespace pbricks::ir::derivatives {
namespace {

constexpr std::int64_t kMostBounded = 1 << 20;

/// Finds the registers that are one parameter plus something else.
class SumFollower {
 public:
  SumFollower(const Kernel& kernel, const std::set<Reg>& unused, Reg start)
      : kernel_(kernel), unused_(unused), sums_{start} {}

  bool Has(Reg reg) const { return sums_.contains(reg); }

  /// False if the sum is put to any other use.
  bool FollowTrip(const Instruction& loop) {
    if (!Follow(loop.regions[0])) return false;
    const Trip trip(loop);
    for (std::size_t i = 0; i < trip.next.size(); ++i) {
      if (!unused_.contains(trip.next[i]) && Has(trip.next[i]) != Has(loop.parameters[i])) return false;
    }
    for (std::size_t i = 0; i < trip.results.size(); ++i) {
      if (Has(trip.results[i])) sums_.insert(loop.results[i]);
    }
    return true;
  }

 private:
  bool Follow(const Region& region) {
    return std::ranges::all_of(BodyOf(region),
                               [this](const Instruction& instruction) { return Visit(instruction); });
  }

  bool Join(Reg result, Reg one, Reg other) {
    if (!Has(one) && !Has(other)) return true;
    sums_.insert(result);
    return (Has(one) || unused_.contains(one)) && (Has(other) || unused_.contains(other));
  }

  bool VisitIf(const Instruction& branch) {
    if (!Follow(branch.regions[0]) || !Follow(branch.regions[1])) return false;
    for (std::size_t i = 0; i < branch.results.size(); ++i) {
      if (!Join(branch.results[i], branch.regions[0].back().operands[i],
                branch.regions[1].back().operands[i]))
        return false;
    }
    return true;
  }

  bool Visit(const Instruction& instruction) {
    const Regs& operands = instruction.operands;
    if (instruction.op == Op::kIf) return VisitIf(instruction);
    if (instruction.op == Op::kLoop) {
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (Has(operands[i])) sums_.insert(instruction.parameters[i]);
      }
      return FollowTrip(instruction);
    }
    const auto uses = std::ranges::count_if(operands, [this](Reg reg) { return Has(reg); });
    if (uses == 0) return true;
    if (Info(instruction.op).effect != Effect::kPure) return false;
    if (!IsFloat(kernel_.TypeOf(instruction.Result()))) return true;
    if (instruction.op == Op::kSelect) return Join(instruction.Result(), operands[1], operands[2]);
    sums_.insert(instruction.Result());
    return uses == 1 && (instruction.op == Op::kFAdd || (instruction.op == Op::kFSub && Has(operands[0])) ||
                         (instruction.op == Op::kFma && Has(operands[2])));
  }

  const Kernel& kernel_;
  const std::set<Reg>& unused_;
  std::set<Reg> sums_;
};

class Planner {
 public:
  Planner(const Primal& primal, Reversible start, const Facts& facts)
      : primal_(primal), plan_(std::move(start)) {
    Kernel& kernel = plan_.kernel;
    plan_.counters = FindInductions(kernel, FindRanges(kernel, facts, DomainBounds(facts)));
    unused_ = MakeSingleExits(kernel);
    plan_.active.resize(kernel.registers.size());
  }

  Reversible Run() && {
    MarkResults(plan_.kernel.body);
    Plan(plan_.kernel.body, 1);
    return std::move(plan_);
  }

 private:
  /// The constructs have new results.
  void MarkResults(const Region& region) {
    for (const Instruction& construct : region) {
      for (const Region& inner : construct.regions) {
        MarkResults(inner);
        const Regs given = construct.op == Op::kLoop ? Trip(construct).results : inner.back().operands;
        for (std::size_t i = 0; i < given.size(); ++i) {
          if (plan_.active[given[i]]) plan_.active[construct.results[i]] = true;
        }
      }
    }
  }

  /// True if the order of the trips matters to the access, or to its derivative.
  bool IsOrdered(const Instruction& access) const {
    if (!IsAccess(access) || primal_.IsOutput(access.a)) return false;
    if (IsReadOnly(plan_.kernel, plan_.kernel.objects[access.a])) return false;
    return primal_.is_loaded[access.a] || (primal_.is_stored[access.a] && primal_.contents.objects[access.a]);
  }

  bool FindSums(const Instruction& loop, LoopPlan& plan) const {
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
      if (!plan_.active[loop.parameters[i]]) continue;
      SumFollower follower(plan_.kernel, unused_, loop.parameters[i]);
      if (!follower.FollowTrip(loop)) return false;
      std::vector<std::size_t>& ends = plan.sums[i];
      for (std::size_t result = 0; result < loop.results.size(); ++result) {
        if (follower.Has(loop.results[result])) ends.push_back(result);
      }
    }
    return true;
  }

  std::optional<std::int64_t> MostRecords(const Instruction& loop,
                                          std::optional<std::int64_t> entries) const {
    std::int64_t least = kMostBounded + 1;
    for (const Reg parameter : loop.parameters) {
      if (const auto counter = plan_.counters.find(parameter); counter != plan_.counters.end())
        least = std::min(least, counter->second.MostTrips().value_or(least));
    }
    return entries && *entries * least <= kMostBounded ? std::optional(*entries * least) : std::nullopt;
  }

  /// `entries` bounds how often control enters the region before its loops are reversed.
  void Plan(const Region& region, std::optional<std::int64_t> entries) {
    for (const Instruction& construct : region) {
      std::optional<std::int64_t> inner_entries = entries;
      if (construct.op == Op::kLoop) {
        LoopPlan& plan = plan_.loops[construct.a];
        plan.is_independent = !Contains(construct, [this](const Instruction& inner) {
          return IsOrdered(inner);
        }) && FindSums(construct, plan);
        plan.most_records = inner_entries = plan.is_independent ? 1 : MostRecords(construct, entries);
      }
      for (const Region& inner : construct.regions) Plan(inner, inner_entries);
    }
  }

  const Primal& primal_;
  Reversible plan_;
  std::set<Reg> unused_;
};

}  // namespace

Reversible PlanReversal(const Primal& primal, const Facts& facts, bool slopes_in_sums) {
  const Reversible plain = Planner(primal, CarrySlopes(primal, {}, false), facts).Run();
  return Planner(primal, CarrySlopes(primal, plain.loops, slopes_in_sums), facts).Run();
}

}  // namespace pbricks::ir::derivatives
