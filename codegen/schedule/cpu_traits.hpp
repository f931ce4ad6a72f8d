#pragma once

#include "codegen/schedule/traits.hpp"
#include "ir/passes/runs.hpp"

namespace pbricks::codegen {

/// What only the CPU's rules need to know of the elements inside the halo.
struct CpuTraits {
  /// A guard can take the place of some checks. All other traits assume that it does.
  bool has_guard = false;
  /// Some check that is left comes before any effect.
  bool checks_first = false;
  /// An outer loop repeats gathers, which a copy can serve. Traits::gathers leaves those out.
  bool repeats_gathers = false;
  /// The gathers and scatters with which a loop walks along a row of the element's own.
  int row_accesses = 0;
  ir::RowWork row_work = ir::RowWork::kNone;
  /// y or z, if the elements along it load the same vectors in a loop; else 0.
  int sharing_axis = 0;
  /// The length of a tile along x in which the kernel's divisions of x fold away, or 1, and that tile's
  /// traits.
  std::int64_t period = 1;
  Traits period_traits;
};

/// The private memory of all lanes that copies of operands may take.
inline constexpr std::int64_t kMostStagedBytes = 4 << 20;

/// As FindTraits, for the code that a CPU would run.
std::pair<Traits, CpuTraits> FindCpuTraits(ir::Kernel kernel, const ir::Facts& facts, const ir::Box& box,
                                           const Halo& halo);

}  // namespace pbricks::codegen
