// Lavapipe keeps a stack of 80 lane masks, and runs code that is nested deeper in all lanes.
//
// Mesa also adds nesting of its own. If an exit leads where the end of its block or loop does, all that
// follows the exit moves into its `else`, so 80 checks in a row are enough. A block with many exits therefore
// becomes a loop whose end seems to lead back to the top:
//
//   block ^b {                      loop ^b {
//     if %x { break ^b }              if %x { break ^b }
//     ...                     ->      ...
//     break ^b                        if <true, but the driver cannot know> { break ^b }
//   }                                 continue ^b
//                                   }
#include "codegen/shader/nesting.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "codegen/target.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Op;

/// The driver needs a few of its 80 levels for itself.
constexpr int kDeepest = 72;
/// A loop costs more than a block, so a few exits may nest.
constexpr int kMostExitsOfBlock = 6;

/// Whether the construct holds a `break` or a `continue`, as `op` says, to a construct around it.
bool Leaves(const ir::Instruction& construct, Op op) {
  std::set<ir::Label> own;
  return !construct.regions.empty() && ir::Contains(construct, [&](const ir::Instruction& part) {
    if (!part.regions.empty()) own.insert(part.a);
    return part.op == op && !own.contains(part.a);
  });
}

int CountExits(const ir::Region& region) {
  int exits = 0;
  for (const ir::Instruction& construct : region) {
    if (!Leaves(construct, Op::kBreak) && !Leaves(construct, Op::kContinue)) continue;
    ++exits;
    if (construct.op == Op::kIf)
      exits += std::max(CountExits(construct.regions[0]), CountExits(construct.regions[1]));
  }
  return exits;
}

/// `ending` is the last instruction of the innermost block or loop.
int DepthOf(const ir::Region& region, Op ending) {
  int deepest = 0;
  int level = 0;
  for (const ir::Instruction& construct : region) {
    for (const ir::Region& inner : construct.regions) {
      const Op inner_ending = construct.op == Op::kIf      ? ending
                              : construct.op == Op::kBlock ? Op::kBreak
                                                           : inner.back().op;
      deepest = std::max(deepest, level + 1 + DepthOf(inner, inner_ending));
    }
    if (Leaves(construct, ending)) ++level;
  }
  return deepest;
}

}  // namespace

void KeepBlocksFlat(ir::Kernel& kernel) {
  ir::Walk(kernel.body, [&](ir::Instruction& block) {
    if (block.op != Op::kBlock || CountExits(block.regions[0]) <= kMostExitsOfBlock) return;
    block.op = Op::kLoop;
    ir::Region& body = block.regions[0];
    ir::Instruction last = std::move(body.back());
    body.pop_back();
    ir::Builder builder(kernel, body);
    builder.When(builder.With(Op::kNe, builder.Emit(Op::kTeam, ir::Type::kI32), -1),
                 [&] { builder.Append(std::move(last)); });
    builder.Continue(block.a);
  });
}

void CheckNesting(const ir::Kernel& kernel) {
  if (DepthOf(kernel.body, Op::kBreak) <= kDeepest) return;
  throw Unsupported("the kernel's branches nest more than " + std::to_string(kDeepest) +
                    " deep, which this driver compiles wrongly");
}

}  // namespace pbricks::codegen::shader
