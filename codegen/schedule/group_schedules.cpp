#include "codegen/schedule/group_schedules.hpp"

#include <algorithm>
#include <bit>

#include "ir/analysis/ranges.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

bool UsesSubGroups(const ir::Instruction& instruction) {
  const Op op = instruction.op;
  return op == Op::kSubGroupSize || op == Op::kLane || op == Op::kShuffle || op == Op::kBallot;
}

/// True if the results could tell how many lanes a vector has.
bool DependsOnLanes(const ir::Kernel& kernel) {
  return ir::HasOrderedReduction(kernel) ||
         ir::Contains(kernel.body, [&](const ir::Instruction& instruction) {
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

bool HasGroups(const ir::Kernel& kernel) {
  return std::ranges::count(kernel.parameters, ir::ParameterKind::kGroupItem, &ir::Parameter::kind) > 0;
}

Workload FindGroupWorkload(const ir::Kernel& kernel, const Target& target, const ir::Facts& facts) {
  const auto item = std::ranges::find(kernel.parameters, ir::ParameterKind::kGroupItem, &ir::Parameter::kind);
  const ir::Extents* shape = ir::FindShape(kernel, facts, static_cast<int>(item - kernel.parameters.begin()));
  if (shape == nullptr)
    throw Unsupported("a kernel with groups is compiled for one size of group, and none was given");
  if (shape->Size() > target.max_group_size) {
    throw Unsupported("a group has " + std::to_string(shape->Size()) + " items, and this device allows " +
                      std::to_string(target.max_group_size) + "; use smaller groups");
  }
  return {.groups = true,
          .group = *shape,
          .uneven = ir::Uses(kernel.body, Op::kLoop),
          .cost = ir::FindUsage(kernel).cost};
}

std::vector<Schedule> ProposeGroupSchedules(const ir::Kernel& kernel, const Target& target,
                                            const ir::Extents& group) {
  if (target.isa != Isa::kCpu) return {{.workers = static_cast<int>(group.Size())}};
  std::vector<Schedule> schedules;
  for (const int lanes : CpuLanes(kernel, target, group)) schedules.push_back({.workers = lanes});
  return schedules;
}

}  // namespace pbricks::codegen
