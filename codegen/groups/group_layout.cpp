#include "codegen/groups/group_layout.hpp"

#include <algorithm>
#include <bit>

#include "codegen/lower/reductions.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

bool UsesSubGroups(const ir::Instruction& instruction) {
  const Op op = instruction.op;
  return op == Op::kSubGroupSize || op == Op::kLane || op == Op::kShuffle || op == Op::kBallot;
}

/// True if the results could tell how many lanes a vector has.
bool DependsOnLanes(const ir::Kernel& kernel) {
  return HasOrderedReduction(kernel) || ir::Contains(kernel.body, [&](const ir::Instruction& instruction) {
           return ir::Info(instruction.op).effect == ir::Effect::kConvergent &&
                  !instruction.results.empty() && ir::IsFloat(kernel.TypeOf(instruction.Result()));
         });
}

/// The numbers of lanes worth timing, the likeliest first.
std::vector<int> CpuLanes(const ir::Kernel& kernel, const Target& target, const ir::Extents& shape) {
  if (target.lanes > 0) return {target.lanes};
  const int native = target.sub_group_size;
  if (ir::Contains(kernel.body, UsesSubGroups)) return {native};
  if (shape.Size() < native) return {static_cast<int>(std::bit_ceil(static_cast<unsigned>(shape.Size())))};
  const std::int64_t width = shape.lengths[0];
  const std::int64_t dividing = width & -width;
  if (dividing < native) return {dividing >= 4 && width < shape.Size() ? static_cast<int>(dividing) : native};
  if (dividing == native || native == 64 || DependsOnLanes(kernel)) return {native};
  const bool small = ir::CountInstructions(kernel.body) < 400 && !ir::Uses(kernel.body, Op::kAtomic);
  return small ? std::vector{2 * native, native} : std::vector{native, 2 * native};
}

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

GroupLayout ChooseGroupLayout(Program& program, const ir::Kernel& kernel, const Request& request) {
  const Target& target = program.target;
  const auto item = std::ranges::find(kernel.parameters, ir::ParameterKind::kGroupItem, &ir::Parameter::kind);
  const ir::Extents* shape =
      ir::FindShape(kernel, request.facts, static_cast<int>(item - kernel.parameters.begin()));
  if (shape == nullptr)
    throw Unsupported("a kernel with groups is compiled for one size of group, and none was given");
  if (shape->Size() > target.max_group_size) {
    throw Unsupported("a group has " + std::to_string(shape->Size()) + " items, and this device allows " +
                      std::to_string(target.max_group_size) + "; use smaller groups");
  }
  GroupLayout layout{*shape, target.sub_group_size, target.isa == Isa::kCpu};
  if (layout.on_cpu) {
    const std::vector<int> lanes = CpuLanes(kernel, target, *shape);
    program.tunings = static_cast<int>(lanes.size());
    layout.lanes = lanes[std::clamp(request.tuning, 0, program.tunings - 1)];
  }
  program.workers = layout.on_cpu ? layout.lanes : static_cast<int>(layout.Size());
  program.schedule.groups = true;
  program.schedule.team = shape->lengths;
  program.schedule.uneven = ir::Uses(kernel.body, Op::kLoop);
  program.schedule.cost = ir::FindUsage(kernel).cost;
  return layout;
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
