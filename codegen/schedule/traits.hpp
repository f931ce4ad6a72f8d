#pragma once

#include "codegen/schedule/positions.hpp"

namespace pbricks::codegen {

/// What the choice of a schedule rests on.
struct Traits {
  std::int64_t instructions = 0;
  std::int64_t private_bytes = 0;
  bool tileable = false;
  /// A GPU may run a tile that can fault, and then run its elements again one by one to find which.
  bool tileable_with_retry = false;
  bool has_loops = false;
  bool has_math = false;
  bool has_atomics = false;
  bool mostly_double = false;
  /// Neighbouring elements may make different numbers of trips.
  bool divergent_loops = false;
  /// The accesses that neighbouring elements make at unrelated addresses.
  std::int64_t gathers = 0;
  /// Those of them whose addresses follow no stride.
  std::int64_t irregular = 0;
  /// The accesses to single bytes or halves of records that are longer than 16 bytes.
  std::int64_t narrow_fields = 0;
  /// A loop loads from places that follow no stride, as it does through an index.
  bool loops_through_indices = false;
  /// A loop stores to rows whose distance puts them all into the same sets of a cache.
  bool stores_to_crowded_rows = false;
  /// A loop loads something that the next row loads too, as a matrix product does.
  bool rows_share_loads = false;
  /// The same for the next plane, as a layer of a convolutional network does.
  bool planes_share_loads = false;
  /// Some stream is loaded from several rows near the element's own.
  bool reads_other_rows = false;
  /// The elements of this size in some stream are consecutive along y; 0 if none are.
  std::int64_t transposed_size = 0;
  /// The sizes of the narrowest and widest elements that are consecutive along x; 0 if none are.
  std::int64_t narrowest_size = 0;
  std::int64_t widest_size = 0;
  /// The most bytes between neighbours' loads that skip a few elements, as a downsampling does; else 0.
  std::int64_t widest_step = 0;
};

/// Simplifies the kernel for the elements inside `halo`.
void KeepInterior(ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo);

/// The traits of the elements inside `halo`. UsePositions must have prepared the kernel.
Traits FindTraits(ir::Kernel kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo);

/// The halo on x inside which no `neighbor` is clamped.
Halo FindNeighborHalo(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box);

/// Widens `halo` on the first `axes` axes as far as that lowers the `price` of the code inside it.
/// This finds the conditions that a kernel itself puts on the edges. `box` is the whole domain.
Halo ProbeHalo(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo,
               int axes, std::int64_t (*price)(const ir::Region&));

}  // namespace pbricks::codegen
