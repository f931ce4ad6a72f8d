#include "codegen/lower/group_layout.hpp"

#include <algorithm>
#include <bit>

#include "codegen/lower/reductions.hpp"
#include "ir/affine.hpp"
#include "ir/definitions.hpp"
#include "ir/ranges.hpp"
#include "ir/simplify.hpp"
#include "ir/usage.hpp"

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

/// The rest of `sum` if that is `lane` plus multiples of `lanes`.
std::optional<ir::Affine> WithoutLane(ir::Affine sum, const ir::Definitions& definitions, int lanes) {
  const auto is_lane = [&](const ir::Affine::Term& term) {
    return definitions[term.reg].op == Op::kLane && term.factor == 1;
  };
  const auto is_aligned = [&](const ir::Affine::Term& term) { return term.factor % lanes == 0; };
  if (std::erase_if(sum.terms, is_lane) != 1 || sum.constant % lanes != 0) return std::nullopt;
  return std::ranges::all_of(sum.terms, is_aligned) ? std::optional(sum) : std::nullopt;
}

/// For an operation with `constant` on its right, whose left is a multiple of `lanes` plus a lane:
/// whether the lane is kept in the result or lost, if it does not mix with the other bits.
std::optional<bool> KeepsLane(Op op, std::int64_t constant, int lanes) {
  const std::int64_t low_bits = constant & (lanes - 1);
  if (op == Op::kLShr || op == Op::kAShr) {
    if (constant >= std::countr_zero(static_cast<unsigned>(lanes))) return false;
  } else if (op == Op::kUDiv || op == Op::kURem) {
    if (constant > 0 && low_bits == 0) return op == Op::kURem;
  } else if (op == Op::kAnd) {
    if (low_bits == 0 || low_bits == lanes - 1) return low_bits != 0;
  } else if (op == Op::kXor || op == Op::kOr) {
    if (low_bits == 0) return true;
  }
  return std::nullopt;
}

Reg AddWithoutWrap(ir::Builder& builder, Reg left, Reg right) {
  const Reg sum = builder.GetKernel().NewRegister(builder.TypeOf(left));
  builder.Append({.op = Op::kAdd, .no_signed_wrap = true, .results = {sum}, .operands = {left, right}});
  return sum;
}

Reg LaneAs(ir::Builder& builder, Type type) {
  return builder.Resize(builder.Emit(Op::kLane, Type::kI32), type, true);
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
      replacement = builder.With(Op::kAnd, LaneAs(builder, Type::kI32), layout.lanes - 1);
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
    replacement =
        AddWithoutWrap(builder, first, builder.Emit(Op::kLocalPosition, Type::kI64, {}, position.a));
    return true;
  });
}

void SeparateLanes(ir::Kernel& kernel, const GroupLayout& layout, const ir::Facts& facts) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& local, Reg& replacement) {
    if (local.op != Op::kLocalPosition || local.a != 0 || layout.lanes == 1) return false;
    const Reg vector = builder.With(Op::kUDiv, builder.Emit(Op::kLocalPosition, Type::kI64), layout.lanes);
    replacement =
        AddWithoutWrap(builder, builder.With(Op::kMul, vector, layout.lanes), LaneAs(builder, Type::kI64));
    return true;
  });
  ir::Simplify(kernel);
  const ir::Ranges ranges = ir::FindRanges(kernel, facts, ir::DomainBounds(facts));
  ir::AffineForms forms(kernel, &ranges);
  const ir::Definitions& definitions = forms.GetDefinitions();
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
    if (instruction.operands.size() != 2 || ir::Info(instruction.op).effect != ir::Effect::kPure)
      return false;
    const Type type = kernel.TypeOf(instruction.Result());
    const auto constant = definitions.Constant(instruction.operands[1]);
    const auto keeps =
        constant && ir::IsInteger(type) ? KeepsLane(instruction.op, *constant, layout.lanes) : std::nullopt;
    const auto rest =
        keeps ? WithoutLane(forms.Of(instruction.operands[0]), definitions, layout.lanes) : std::nullopt;
    if (!keeps || !rest) return false;
    // The original stays for now, since another sum may name it.
    builder.Append(instruction);
    replacement =
        builder.With(instruction.op, builder.Resize(ir::Materialize(builder, *rest), type, true), *constant);
    if (*keeps) replacement = AddWithoutWrap(builder, replacement, LaneAs(builder, type));
    return true;
  });
  ir::Simplify(kernel);
}

}  // namespace pbricks::codegen
