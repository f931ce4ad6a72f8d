// Updates by one operation may come in any order, so those of one record can be made by one vector:
//
//   add(a), add(b), add(a + 1), add(b + 1)      =>      add(a), add(a + 1), add(b), add(b + 1)
//
// They wait until the next instruction that could see them. A check cannot, as a fault leaves any results
// incomplete.
#include "ir/passes/atomic_groups.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/terms.hpp"

namespace pbricks::ir {
namespace {

/// Each holds a register while it waits.
constexpr std::size_t kMostWaiting = 16;

class Grouper {
 public:
  explicit Grouper(const Kernel& kernel) : kernel_(kernel), forms_(kernel), used_(FindUsed(kernel.body)) {}

  void Group(Region& region) {
    Region waiting;
    for (Instruction& instruction : std::exchange(region, {})) {
      for (Region& inner : instruction.regions) Group(inner);
      const bool waits = instruction.op == Op::kAtomic && !used_.contains(instruction.Result()) &&
                         kernel_.objects[instruction.a].kind == ObjectKind::kStream;
      const bool joins =
          waits && waiting.size() < kMostWaiting &&
          std::ranges::all_of(waiting, [&](const Instruction& other) { return Commute(other, instruction); });
      if (!joins && !IsBlind(instruction)) Release(waiting, region);
      (waits ? waiting : region).push_back(std::move(instruction));
    }
    Release(waiting, region);
  }

 private:
  bool Commute(const Instruction& one, const Instruction& other) const {
    return one.a != other.a || (one.b == other.b && AccessType(kernel_, one) == AccessType(kernel_, other));
  }

  bool IsBlind(const Instruction& instruction) const {
    if (instruction.op == Op::kLoad) return IsReadOnly(kernel_, kernel_.objects[instruction.a]);
    return instruction.op == Op::kCheck || Info(instruction.op).effect == Effect::kPure;
  }

  void Release(Region& waiting, Region& region) {
    while (!waiting.empty()) {
      const std::int64_t object = waiting[0].a;
      const std::vector<Affine::Term> record = forms_.Of(waiting[0].operands[0]).terms;
      for (Instruction& atomic : std::exchange(waiting, {})) {
        const bool belongs = atomic.a == object && forms_.Of(atomic.operands[0]).terms == record;
        (belongs ? region : waiting).push_back(std::move(atomic));
      }
    }
  }

  const Kernel& kernel_;
  AffineForms forms_;
  std::set<Reg> used_;
};

}  // namespace

void GroupAtomics(Kernel& kernel) { Grouper(kernel).Group(kernel.body); }

}  // namespace pbricks::ir
