#include "codegen/schedule/outline.hpp"

#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/guards.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

constexpr std::int64_t kLargestProbed = 2000;

std::int64_t CountBranches(const ir::Region& region) {
  std::int64_t count = 0;
  ir::Walk(region, [&](const ir::Instruction& instruction) {
    count += instruction.op == Op::kIf || instruction.op == Op::kCheck ? 1 : 0;
  });
  return count;
}

/// Sums cost next to nothing on linear values, so what counts is the rest.
std::int64_t CountNonlinear(const ir::Region& region) {
  std::int64_t count = 0;
  ir::Walk(region, [&](const ir::Instruction& instruction) {
    count += instruction.op == Op::kConst || instruction.op == Op::kAdd ? 0 : 1;
  });
  return count;
}

}  // namespace

bool IsFlat(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  if (!ir::Uses(kernel.body, Op::kPosition) && !ir::Uses(kernel.body, Op::kNeighbor)) return true;
  // Rows shorter than a vector would leave most lanes idle.
  const ir::Extents* domain = ir::FindShape(kernel, facts, ir::kDomain);
  if (target.isa != Isa::kCpu) return false;
  return domain != nullptr ? domain->rank > 1 && domain->lengths[0] <= target.vector_bytes / 8
                           : facts.short_rows;
}

void FindGpuTraits(Outline& outline, const ir::Facts& facts, bool may_guard) {
  outline.traits = FindTraits(outline.kernel, facts, outline.box, outline.halo);
  const bool shares_loads = outline.traits.has_loops || (!outline.shape_known && outline.usage.has_neighbors);
  if (!may_guard || outline.traits.tileable || !shares_loads) return;
  ir::Kernel kernel = outline.kernel;
  KeepInterior(kernel, facts, outline.box, outline.halo);
  if (ir::GuardChecks(kernel).dropped == 0 || !ir::CanTile(kernel)) return;
  outline.guarded = true;
  outline.traits = FindTraits(std::move(kernel), facts, outline.box, outline.halo);
}

Halo ChooseHalo(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Target& target) {
  // A CPU needs linear indices, so it leaves out every clamp on x. A GPU clamps cheaply at the edge
  // of a tile, and leaves out only branches.
  const bool is_cpu = target.isa == Isa::kCpu;
  const Halo halo = is_cpu ? FindNeighborHalo(kernel, facts, box) : Halo{};
  if (!facts.shapes.contains(ir::kDomain) || ir::CountInstructions(kernel.body) > kLargestProbed) return halo;
  return ProbeHalo(kernel, facts, box, halo, is_cpu ? 1 : 3, is_cpu ? CountNonlinear : CountBranches);
}

}  // namespace pbricks::codegen
