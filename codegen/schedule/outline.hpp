#pragma once

#include "codegen/program.hpp"
#include "codegen/schedule/cpu_traits.hpp"
#include "ir/analysis/usage.hpp"

namespace pbricks::codegen {

/// Bounds the instructions of a tile or of all vectors in flight, and with them compile time.
inline constexpr std::int64_t kCodeBudget = 4000;

/// All that the rules which propose schedules know of a kernel without groups, and of its launch.
struct Outline {
  const ir::Kernel& kernel;  ///< As UsePositions leaves it.
  const Target& target;
  const Request& request;
  const ir::Usage& usage;
  ir::Box box;  ///< Bounds the domain as it is walked.
  bool flat = false;
  /// False also where the shape must not decide the order of a sum.
  bool shape_known = false;
  Halo halo;
  Traits traits;  ///< Of the elements inside the halo.
  /// GPU: the traits hold only for a schedule that is guarded.
  bool guarded = false;
  CpuTraits cpu;
};

/// True if the domain's rows would leave most of a CPU's lanes idle, and the kernel looks at its position.
bool HasShortRows(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target);
/// True if a CPU's lanes would gather along the domain's rows, and each lane could take a whole row instead.
bool HasRowsForTiles(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target);

/// Whether to walk the domain as one row.
bool IsFlat(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target);

/// Sets the traits of an outline for a GPU. With `may_guard`, it takes a guard if that lets loops run in
/// tiles.
void FindGpuTraits(Outline& outline, const ir::Facts& facts, bool may_guard);

/// The outline's kernel after ir::PadLoop, if that applies.
std::optional<ir::Kernel> PaddedKernel(const Outline& outline);

/// The edge that is worth leaving out of the interior version. UsePositions must have prepared the kernel.
Halo ChooseHalo(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Target& target);

}  // namespace pbricks::codegen
