#include "codegen/groups/group_layout.hpp"

#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

}  // namespace

Reg GroupLayout::LocalIndex(ir::Builder& builder) const {
  Reg index = builder.I32(0);
  for (int axis = 2; axis >= 0; --axis) {
    const Reg local =
        builder.Resize(builder.Emit(Op::kLocalPosition, Type::kI64, {}, axis), Type::kI32, true);
    index = builder.Add(builder.With(Op::kMul, index, shape.lengths[axis]), local);
  }
  return index;
}

GroupLayout LayOutGroup(const Program& program) {
  const bool on_cpu = program.target.isa == Isa::kCpu;
  return {program.workload.group, on_cpu ? program.workers : program.target.sub_group_size, on_cpu};
}

ir::Uniformity FindGroupUniformity(ir::Kernel kernel) {
  // What a sub-group agrees on still differs within the group, as a scan does.
  ir::Walk(kernel.body, [](ir::Instruction& instruction) {
    if (instruction.op == Op::kShuffle || instruction.op == Op::kBallot) instruction.op = Op::kInclusiveScan;
  });
  return ir::FindUniformity(kernel, [](const ir::Instruction& source) {
    const Op op = source.op;
    const bool varies = op == Op::kLocalPosition || op == Op::kLane || op == Op::kPosition ||
                        op == Op::kIndex || op == Op::kNeighbor;
    return varies ? ir::kVarying : ir::kUniform;
  });
}

void FixSubGroups(ir::Kernel& kernel, const GroupLayout& layout) {
  const bool alone = layout.lanes == 1;
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
    if (instruction.op == Op::kSubGroupSize) replacement = builder.I32(layout.lanes);
    if (instruction.op == Op::kLane)
      replacement = builder.With(Op::kAnd, builder.Emit(Op::kLane, Type::kI32), layout.lanes - 1);
    if (instruction.op == Op::kShuffle && alone) replacement = instruction.operands[0];
    if (instruction.op == Op::kBallot && alone) replacement = builder.ToWord(instruction.operands[0]);
    return replacement != ir::kNoReg;
  });
}

void UseGroupPositions(ir::Kernel& kernel, const GroupLayout& layout) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& position, Reg& replacement) {
    if (position.op != Op::kPosition) return false;
    const Reg group = builder.Emit(Op::kGroupPosition, Type::kI64, {}, position.a);
    const Reg first = builder.With(Op::kMul, group, layout.shape.lengths[position.a]);
    replacement = builder.Add(first, builder.Emit(Op::kLocalPosition, Type::kI64, {}, position.a));
    return true;
  });
}

}  // namespace pbricks::codegen
