#include "codegen/schedule/outline.hpp"

#include <algorithm>

#include "codegen/schedule/periods.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/guards.hpp"
#include "ir/passes/padding.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/specialize.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

constexpr std::int64_t kLargestProbed = 2000;

bool UsesPlace(const ir::Kernel& kernel) {
  return ir::Uses(kernel.body, Op::kPosition) || ir::Uses(kernel.body, Op::kNeighbor);
}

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
  const auto widened = [&](std::int64_t width) {
    Halo wide = halo;
    wide.low[0] = wide.high[0] = width;
    return wide;
  };
  const std::int64_t fewest = branches(widened(widest));
  if (fewest >= branches(halo)) return halo;
  std::int64_t width = 128;
  while (width < widest && branches(widened(width)) > fewest) width = std::min(4 * width, widest);
  return widened(width);
}

std::int64_t LongestShortRow(const Target& target) { return target.vector_bytes / 8; }

}  // namespace

bool HasShortRows(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  const ir::Extents* domain = ir::FindShape(kernel, facts, ir::kDomain);
  if (target.isa != Isa::kCpu || !UsesPlace(kernel)) return false;
  return domain != nullptr ? domain->rank > 1 && domain->lengths[0] <= LongestShortRow(target)
                           : facts.short_rows;
}

bool HasRowsForTiles(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  const ir::Box box = ir::DomainBounds(facts);
  const std::int64_t length = box.Length(0);
  if (target.isa != Isa::kCpu || length > kLongestPeriod || box.Length(1) < target.vector_bytes ||
      ir::Uses(kernel.body, Op::kLoop))
    return false;
  ir::Kernel placed = kernel;
  UsePositions(placed, false);
  ir::Specialize(placed, facts);
  const Traits traits = FindTraits(std::move(placed), facts, box, {});
  return traits.tileable && traits.gathers > 0 && 2 * length * traits.instructions <= kCodeBudget;
}

bool IsFlat(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  return !UsesPlace(kernel) || HasShortRows(kernel, facts, target);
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

std::optional<ir::Kernel> PaddedKernel(const Outline& outline) {
  const bool is_plane = !outline.flat && outline.box.Length(1) > 1;
  if (!outline.shape_known || !is_plane || !outline.traits.has_loops || outline.request.aliased ||
      outline.traits.instructions > kLargestProbed)
    return std::nullopt;
  ir::Kernel kernel = outline.kernel;
  return ir::PadLoop(kernel, outline.request.facts, outline.box) ? std::optional(std::move(kernel))
                                                                 : std::nullopt;
}

Halo ChooseHalo(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Target& target) {
  // A CPU needs linear indices, so it leaves out every clamp on x. A GPU clamps cheaply at the edge
  // of a tile, and leaves out only branches.
  const bool is_cpu = target.isa == Isa::kCpu;
  const Halo halo = is_cpu ? FindNeighborHalo(kernel, facts, box) : Halo{};
  if (!facts.shapes.contains(ir::kDomain) || ir::CountInstructions(kernel.body) > kLargestProbed) return halo;
  const Halo probed = is_cpu ? ProbeHalo(kernel, facts, box, halo, 1, CountNonlinear)
                             : ProbeHalo(kernel, facts, box, halo, 3, CountBranches);
  return WidenForLoops(kernel, facts, box, probed);
}

}  // namespace pbricks::codegen
