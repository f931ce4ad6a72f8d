#pragma once

#include "runtime/mesh/map.hpp"

namespace pbricks::runtime {

/// The rows of a map, cut into consecutive tiles that may run at the same time. A target belongs to the first
/// tile that names it, which adds its own slots to it, in order. The slots that later tiles have for it are
/// *shared*, and are added after all tiles have run.
struct Tiling {
  /// Tile `i` has the sources from `cuts[i]` up to `cuts[i + 1]`.
  Tiling(const MeshMap& map, std::span<const std::int64_t> cuts);

  /// By entry of the map: its target if that belongs to the entry's tile, else the complement of its slot's
  /// number among the shared.
  IntArray places;
  /// The target of each shared slot. They rise, and the slots of one target are in the order of their
  /// entries.
  IntArray shared;
};

}  // namespace pbricks::runtime
