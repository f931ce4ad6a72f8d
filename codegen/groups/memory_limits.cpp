#include "codegen/groups/memory_limits.hpp"

#include <algorithm>

#include "codegen/scratch.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

/// A driver sets this much aside for every thread that the device can hold.
constexpr std::int64_t kMostPrivateBytesOnGpu = 64 << 10;
constexpr std::int64_t kMostPrivateBytesOnCpu = 4 << 20;
/// The emitter reaches a lane's private memory by 32-bit offsets, and each core needs its own.
constexpr std::int64_t kMostPrivateBytesOfTeam = 256 << 20;

[[noreturn]] void RefuseGroupMemory(std::int64_t bytes, const Target& target) {
  throw Unsupported("a group needs " + std::to_string(bytes) +
                    " bytes of group memory, and this device allows " + std::to_string(target.group_memory) +
                    "; use smaller group arrays");
}

}  // namespace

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

void CheckPrivateMemory(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  const std::int64_t limit = target.isa == Isa::kCpu ? kMostPrivateBytesOnCpu : kMostPrivateBytesOnGpu;
  std::int64_t bytes = 0;
  for (const ir::Object& object : kernel.objects) {
    constexpr std::int64_t kFarTooMany = std::int64_t{1} << 40;
    const std::int64_t copies =
        object.kind == ir::ObjectKind::kStack ? std::max<std::int64_t>(facts.stack_limit, 1) : 1;
    if (ir::IsPrivate(object))
      bytes += object.size > kFarTooMany / copies ? kFarTooMany : object.size * copies;
  }
  if (bytes <= limit) return;
  throw Unsupported("an element needs " + std::to_string(bytes) +
                    " bytes of private memory, and this device allows " + std::to_string(limit) +
                    "; use smaller local arrays or a lower recursion depth");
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
  if (is_cpu && program.workload.groups && own > kMostPrivateBytesOfTeam) {
    throw Unsupported("the items of a group need " + std::to_string(own) +
                      " bytes of private memory, and this device allows " +
                      std::to_string(kMostPrivateBytesOfTeam) + "; use smaller local arrays or groups");
  }
}

}  // namespace pbricks::codegen
