// In tanh(sum of w[k] * u.Neighbor(k)), every neighbour's term is w[k] times one factor, which needs the
// whole sum. Staging that factor takes one number for each element, where staging the terms takes one for
// each neighbour. A walk from the terms back through the body notes which group uses each value, and stops at
// the dear ones that several use.
#include "ir/derivatives/shared_factors.hpp"

#include <algorithm>
#include <ranges>

#include "ir/analysis/slots.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// A value that takes fewer operations is computed again.
constexpr double kDear = 8;

class Sharing {
 public:
  explicit Sharing(Sums& sums) : sums_(sums), kernel_(sums.main.kernel) {
    const Definitions definitions(kernel_);
    SlotFinder slots = sums.SlotsOf(kernel_);
    for (const Instruction& one : kernel_.body) {
      if (one.op == Op::kAtomic) at_top_.insert(one.Result());
      if (!one.regions.empty() || !sums.IsMovable({one}, -1) ||
          !IsHarmless(sums.main, one, definitions, slots) || one.op == Op::kAtomic)
        continue;
      double cost = CostOf(kernel_, {one});
      for (const Reg operand : one.operands) cost += costs_.contains(operand) ? costs_[operand] : 0;
      costs_[one.Result()] = std::min(cost, kDear);
    }
  }

  std::vector<Region> Run(const std::vector<std::vector<Term>>& groups,
                          const std::map<Reg, std::int64_t>& members) {
    std::int64_t term_bytes = 0;
    for (int group = 0; group < std::ssize(groups); ++group) {
      for (const Term& term : groups[group]) {
        if (!at_top_.contains(term.Name())) return {};
        users_[term.access.operands[1]].insert(group);
        term_bytes += ByteWidth(term.type);
      }
    }
    FindStaged();
    std::int64_t staged_bytes = 0;
    for (const Reg reg : staged_) staged_bytes += ByteWidth(StoredType(kernel_.TypeOf(reg)));
    if (2 * staged_bytes > term_bytes) return {};

    std::vector<Region> rests(groups.size());
    double cost = 0;
    for (const Instruction& one : kernel_.body) {
      if (one.results.size() != 1 || staged_.contains(one.Result())) continue;
      for (const int group : users_[one.Result()]) rests[group].push_back(one);
    }
    for (const Region& rest : rests) cost += CostOf(kernel_, rest);
    if (cost > 2 * kOperationsPerByte * static_cast<double>(term_bytes)) return {};

    std::vector<Region> codes(groups.size());
    std::vector<Regs> loaded(groups.size(), Regs(kernel_.registers.size(), kNoReg));
    for (const Reg reg : staged_) {
      const int staging = Stage(reg);
      for (const int group : users_[reg]) {
        Builder builder(kernel_, codes[group]);
        const Type type = kernel_.TypeOf(reg);
        loaded[group][reg] =
            Convert(builder, builder.Load(StoredType(type), staging, OwnOffset(builder, staging)), type);
      }
    }
    for (std::size_t group = 0; group < groups.size(); ++group) {
      Builder rest(kernel_, rests[group]);
      for (const Term& term : groups[group])
        rest.Atomic(Combiner::kAdd, static_cast<int>(term.access.a), rest.I64(members.at(term.Name())),
                    term.access.operands[1]);
      Builder(kernel_, codes[group]).Append(Clone(kernel_, rests[group], loaded[group]));
    }
    return codes;
  }

 private:
  void FindStaged() {
    for (const Instruction& one : std::views::reverse(kernel_.body)) {
      for (const Reg result : one.results) {
        const std::set<int>& users = users_[result];
        if (users.empty()) continue;
        if (!costs_.contains(result) || (users.size() > 1 && costs_[result] == kDear)) {
          staged_.insert(result);
          continue;
        }
        for (const Reg operand : one.operands) users_[operand].insert(users.begin(), users.end());
      }
    }
  }

  int Stage(Reg reg) {
    const Type type = StoredType(kernel_.TypeOf(reg));
    const int staging = sums_.AddStaging({{0, type}}, ByteWidth(type));
    Builder builder(kernel_, sums_.epilogue);
    const Reg offset = OwnOffset(builder, staging);
    builder.Store(staging, offset, Convert(builder, reg, type));
    return staging;
  }

  Sums& sums_;
  Kernel& kernel_;
  std::set<Reg> at_top_;         ///< The terms outside any construct.
  std::map<Reg, double> costs_;  ///< Of the values that another element can compute, up to kDear.
  std::map<Reg, std::set<int>> users_;
  std::set<Reg> staged_;
};

}  // namespace

std::vector<Region> StageSharedFactors(Sums& sums, const std::vector<std::vector<Term>>& groups,
                                       const std::map<Reg, std::int64_t>& members) {
  return groups.size() > 1 ? Sharing(sums).Run(groups, members) : std::vector<Region>();
}

}  // namespace pbricks::ir::derivatives
