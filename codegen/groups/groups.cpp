#include "codegen/groups/groups.hpp"

#include <algorithm>
#include <utility>

#include "codegen/groups/collectives.hpp"
#include "codegen/groups/group_walk.hpp"
#include "codegen/groups/separate_lanes.hpp"
#include "codegen/scratch.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/specialize.hpp"

namespace pbricks::codegen {
namespace {

/// The emitter reaches a lane's private memory by 32-bit offsets, and each core needs its own.
constexpr std::int64_t kMostPrivateBytesOfTeam = 256 << 20;

[[noreturn]] void RefuseGroupMemory(std::int64_t bytes, const Target& target) {
  throw Unsupported("a group needs " + std::to_string(bytes) +
                    " bytes of group memory, and this device allows " + std::to_string(target.group_memory) +
                    "; use smaller group arrays");
}

/// Makes the objects of GroupArray parameters plain group memory, and gives those that are used.
std::vector<int> SizeGroupArrays(ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  std::vector<int> arrays;
  for (int index = 0; index < std::ssize(kernel.objects); ++index) {
    ir::Object& object = kernel.objects[index];
    const auto uses = [&](const ir::Instruction& access) {
      return ir::IsAccess(access) && access.a == index;
    };
    if (object.kind != ir::ObjectKind::kGroup || object.parameter < 0) continue;
    const ir::Extents* shape = ir::FindShape(kernel, facts, object.parameter);
    if (shape == nullptr)
      throw Unsupported("a kernel is compiled for one shape of each GroupArray, and none was given");
    const std::int64_t bytes = shape->Size() * kernel.parameters[object.parameter].element_size;
    if (bytes > target.group_memory) RefuseGroupMemory(bytes, target);
    object.parameter = -1;
    object.size = std::max<std::int64_t>((bytes + 15) / 16 * 16, 16);
    object.alignment = std::max<std::int64_t>(object.alignment, 16);
    if (ir::Contains(kernel.body, uses)) arrays.push_back(index);
  }
  return arrays;
}

}  // namespace

bool HasGroups(const ir::Kernel& kernel) {
  return std::ranges::count(kernel.parameters, ir::ParameterKind::kGroupItem, &ir::Parameter::kind) > 0;
}

void LowerGroups(Program& program, ir::Kernel kernel, const Request& request) {
  const ir::Facts& facts = request.facts;
  const GroupLayout layout = ChooseGroupLayout(program, kernel, request);
  ir::Box box = ir::DomainBounds(facts);
  std::fill(box.end.begin() + layout.shape.rank, box.end.end(), 1);
  const bool ordered = HasOrderedReduction(kernel);
  FixSubGroups(kernel, layout);
  ir::Specialize(kernel, facts);
  ir::FoldByRanges(kernel, facts, box);
  const std::vector<int> arrays = SizeGroupArrays(kernel, facts, program.target);

  ExpandCollectives(kernel, layout);
  ExpandNeighbors(kernel, facts, box, {});
  UsePositions(kernel, false);
  UseGroupPositions(kernel, layout);
  ir::Specialize(kernel, facts);
  ir::FoldByRanges(kernel, facts, box);
  if (layout.on_cpu && layout.KeepsRows()) SeparateLanes(kernel, layout.lanes, facts);

  const PrivateAtomics atomics(kernel, program.target, facts);
  program.kernel = std::move(kernel);
  Elements elements(program, request, box);
  program.schedule.striding = ordered || !program.partials.empty();
  if (!ordered) atomics.Adjust(program.schedule);
  ir::Region body;
  ir::Builder builder(program.kernel, body);
  EmitGroupWalk(program, elements, builder, layout, arrays, atomics);
  program.kernel.body = std::move(body);
}

void CheckTeamMemory(const Program& program) {
  std::int64_t shared = 0;
  std::int64_t own = 0;
  for (const ir::Object& object : program.kernel.objects) {
    if (object.kind == ir::ObjectKind::kGroup) shared += (object.size + 15) / 16 * 16;
    if (object.kind == ir::ObjectKind::kPrivate) own += TeamBytes(program, object);
  }
  const bool is_cpu = program.target.isa == Isa::kCpu;
  if (!is_cpu && shared > program.target.group_memory) RefuseGroupMemory(shared, program.target);
  if (is_cpu && program.schedule.groups && own > kMostPrivateBytesOfTeam) {
    throw Unsupported("the items of a group need " + std::to_string(own) +
                      " bytes of private memory, and this device allows " +
                      std::to_string(kMostPrivateBytesOfTeam) + "; use smaller local arrays or groups");
  }
}

}  // namespace pbricks::codegen
