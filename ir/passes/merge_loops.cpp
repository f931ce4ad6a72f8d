// LLVM gives a loop with several ways back to its head an inner loop for some of them. Lanes or threads that
// leave the inner loop then wait there for all the others, though the source lets each go on with its next
// trip.
//
//   loop ^outer (%a) {                         loop ^outer (%a, %b = %a) {
//     %r = loop ^inner (%b = %a) {               %a2, %b2 = block ^next {
//       ... continue ^inner %x                     %r = block ^inner { ... break ^next %a, %x ... }
//     }                                            ... break ^next %y, %y
//     ... continue ^outer %y                     }
//   }                                            continue ^outer %a2, %b2
//                                              }
//
// Such a nest is told from a written one by this: the outer loop has no code before the inner, and hands its
// own parameters to it. Any nest of that form may be merged, since each element still does the same.
#include "ir/passes/merge_loops.hpp"

#include <algorithm>
#include <utility>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

bool IsConstant(const Instruction& instruction) { return instruction.op == Op::kConst; }

bool IsSplitLoop(const Instruction& outer) {
  if (outer.op != Op::kLoop) return false;
  const Instruction& inner = *std::ranges::find_if_not(outer.regions[0], IsConstant);
  const auto is_handed = [&](Reg first) { return std::ranges::count(outer.parameters, first) > 0; };
  const auto ends_both = [&](const Instruction& branch) {
    return branch.op == Op::kBreak && branch.a == outer.a;
  };
  const auto meets = [](const Instruction& part) { return Info(part.op).effect == Effect::kConvergent; };
  return inner.op == Op::kLoop && std::ranges::all_of(inner.operands, is_handed) &&
         Contains(inner, ends_both) && !Contains(outer, meets);
}

/// What the inner loop starts with when the outer one's parameters are `values`.
Regs Handed(const Instruction& outer, const Regs& firsts, const Regs& values) {
  Regs handed;
  for (const Reg first : firsts)
    handed.push_back(values[std::ranges::find(outer.parameters, first) - outer.parameters.begin()]);
  return handed;
}

Regs Joined(Regs first, const Regs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Instruction Merge(Kernel& kernel, Instruction outer) {
  Instruction next{.op = Op::kBlock, .a = kernel.NewLabel(), .regions = std::move(outer.regions)};
  Instruction& inner = *std::ranges::find_if_not(next.regions[0], IsConstant);
  const Regs firsts = std::exchange(inner.operands, {});
  const Regs parameters = Joined(outer.parameters, std::exchange(inner.parameters, {}));
  inner.op = Op::kBlock;
  Walk(next.regions[0], [&](Instruction& branch) {
    if (branch.op != Op::kContinue || (branch.a != outer.a && branch.a != inner.a)) return;
    const Regs values = branch.a == inner.a ? Joined(outer.parameters, branch.operands)
                                            : Joined(branch.operands, Handed(outer, firsts, branch.operands));
    branch = {.op = Op::kBreak, .a = next.a, .operands = values};
  });
  for (const Reg parameter : parameters) next.results.push_back(kernel.NewRegister(kernel.TypeOf(parameter)));
  outer.operands = Joined(outer.operands, Handed(outer, firsts, outer.operands));
  outer.parameters = parameters;
  const Instruction again{.op = Op::kContinue, .a = outer.a, .operands = next.results};
  outer.regions = {{std::move(next), again}};
  return outer;
}

}  // namespace

void MergeLoops(Kernel& kernel) {
  if (!Contains(kernel.body, IsSplitLoop)) return;
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    if (!IsSplitLoop(loop)) return false;
    builder.Append(Merge(kernel, loop));
    return true;
  });
  Simplify(kernel);
}

}  // namespace pbricks::ir
