#include "codegen/schedule/outline.hpp"

#include <algorithm>

#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/guards.hpp"
#include "ir/passes/range_folding.hpp"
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

/// A long filter tests for the edge in every trip, and reaches further from it than ProbeHalo looks ("fir").
Halo WidenForLoops(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo) {
  const std::int64_t widest = std::min<std::int64_t>(box.Length(0) / 64, 1 << 16);
  if (widest < 128 || !ir::Uses(kernel.body, Op::kLoop)) return halo;
  const auto branches = [&](const Halo& candidate) {
    ir::Kernel interior = kernel;
    ir::FoldByRanges(interior, facts, TileStarts(box, candidate));
    return CountBranches(interior.body);
  };
  const std::int64_t fewest = branches({{widest}, {widest}});
  if (fewest >= branches(halo)) return halo;
  std::int64_t width = 128;
  while (width < widest && branches({{width}, {width}}) > fewest) width = std::min(4 * width, widest);
  return {{width}, {width}};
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
  if (!is_cpu) return ProbeHalo(kernel, facts, box, halo, 3, CountBranches);
  return WidenForLoops(kernel, facts, box, ProbeHalo(kernel, facts, box, halo, 1, CountNonlinear));
}

}  // namespace pbricks::codegen
