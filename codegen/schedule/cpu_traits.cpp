#include "codegen/schedule/cpu_traits.hpp"

#include <algorithm>

#include "codegen/schedule/outline.hpp"
#include "codegen/schedule/periods.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/early_checks.hpp"
#include "ir/passes/guards.hpp"
#include "ir/passes/hoisting.hpp"
#include "ir/passes/offsets.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/runs.hpp"
#include "ir/passes/staging.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

/// Fewer rows or planes than this make no tile.
constexpr std::int64_t kShortestTiled = 2;

/// True if the elements along the axis share a loop's vectors. While the shape is unknown, some other load
/// must show that the domain has that axis at all.
bool SharesLoads(const ir::Kernel& kernel, int axis, bool shape_known) {
  const ir::Uniformity across = ir::FindUniformityAlong(kernel, 0),
                       along = ir::FindUniformityAlong(kernel, axis);
  const auto loops_load = [&](const auto& test) {
    return ir::Contains(kernel.body, [&](const ir::Instruction& loop) {
      return loop.op == Op::kLoop && !along.splits[loop.a] &&
             ir::Contains(loop, [&](const ir::Instruction& load) {
               return load.op == Op::kLoad && ir::IsReadOnly(kernel, kernel.objects[load.a]) &&
                      test(load.operands[0]);
             });
    });
  };
  return loops_load([&](ir::Reg offset) { return !across.IsUniform(offset) && along.IsUniform(offset); }) &&
         (shape_known || loops_load([&](ir::Reg offset) { return !along.IsUniform(offset); }));
}

void TryPeriod(ir::Kernel kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo,
               CpuTraits& cpu) {
  const ir::Triple tile{cpu.period, 1, 1};
  ir::Tile(kernel, tile, tile);
  const ir::Box numbers = NumberTiles(kernel, facts, TileStarts(box, halo, tile), cpu.period);
  cpu.period_traits = FindTraits(std::move(kernel), facts, numbers, {});
}

}  // namespace

std::pair<Traits, CpuTraits> FindCpuTraits(ir::Kernel kernel, const ir::Facts& facts, const ir::Box& box,
                                           const Halo& halo) {
  const ir::Box inside = TileStarts(box, halo);
  ExpandNeighbors(kernel, facts, box, halo);
  ir::FoldByRanges(kernel, facts, inside);
  CpuTraits cpu{.has_guard = ir::GuardChecks(kernel).dropped > 0};
  cpu.checks_first = std::any_of(
      kernel.body.begin(), kernel.body.begin() + static_cast<std::ptrdiff_t>(ir::CountHarmless(kernel.body)),
      [](const ir::Instruction& instruction) { return ir::Contains(instruction, ir::CanFault); });
  Traits traits = FindTraits(kernel, facts, box, halo);
  const std::int64_t period = traits.tileable ? FindPeriod(kernel, facts, inside) : 1;
  if (period > 1 && period <= box.Length(0) && period * traits.instructions <= kCodeBudget) {
    cpu.period = period;
    TryPeriod(kernel, facts, box, halo, cpu);
  }
  if (!traits.has_loops) return {traits, cpu};

  ir::HoistInvariants(kernel);
  ir::NormalizeOffsets(kernel, facts, inside);
  for (const int axis : {2, 1}) {
    if (box.Length(axis) >= kShortestTiled && SharesLoads(kernel, axis, facts.shapes.contains(ir::kDomain)))
      cpu.sharing_axis = axis;
  }
  cpu.row_accesses = ir::CountRowAccesses(kernel);
  cpu.row_work = ir::FindRowWork(kernel);
  const int staged = ir::StageRepeatedGathers(kernel, kMostStagedBytes / 64);
  cpu.repeats_gathers = staged > 0;
  traits.gathers = std::max<std::int64_t>(traits.gathers - staged, 0);
  return {traits, cpu};
}

}  // namespace pbricks::codegen
