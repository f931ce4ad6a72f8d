// The code that takes a team's workers over their part of the domain.
#pragma once

#include "codegen/lower/elements.hpp"
#include "ir/passes/guards.hpp"

namespace pbricks::codegen {

/// An element's code, optimised for each place where a walk puts it.
struct Versions {
  ir::Region general;   ///< For one element anywhere.
  ir::Region interior;  ///< For a tile inside the halo. It is not made where it would be the same.
  ir::Region filling;   ///< CPU: fills the copies that a column of tiles reads; see ir::StageColumns.
  ir::Guard guard;      ///< Must pass where the interior version runs.
};

/// True if a CPU runs other code than the general version on whole vectors.
inline bool HasOwnInterior(const Schedule& schedule) {
  return Volume(schedule.tile) > 1 ||
         ((schedule.halo != Halo{} || schedule.guarded || schedule.retreating) && !schedule.masked);
}

/// Lanes lie along x. Whole vectors inside the halo run without masks, clamps or guarded checks, and the rest
/// with.
void EmitCpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Versions& versions);

/// Each thread takes a tile. One that crosses the halo, or the end of the task without being shifted, runs
/// element by element.
void EmitGpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Versions& versions,
                 const ir::Facts& facts);

}  // namespace pbricks::codegen
