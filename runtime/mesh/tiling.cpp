#include "runtime/mesh/tiling.hpp"

#include <algorithm>
#include <utility>

namespace pbricks::runtime {

Tiling::Tiling(const MeshMap& map, std::span<const std::int64_t> cuts) : places(map.indices), shared(0) {
  if (cuts.size() <= 2) return;
  constexpr int kUnnamed = -1;
  constexpr int kSeveral = -2;
  std::vector<int> tile_of(map.targets, kUnnamed);
  std::vector<int> next(map.targets);
  for (int tile = 0; tile + 1 < std::ssize(cuts); ++tile) {
    for (std::int64_t entry = map.Begin(cuts[tile]), end = map.Begin(cuts[tile + 1]); entry < end; ++entry) {
      const int target = map.indices[entry];
      tile_of[target] = tile_of[target] == kUnnamed || tile_of[target] == tile ? tile : kSeveral;
      ++next[target];
    }
  }
  // Each count becomes the number of the target's first shared slot.
  int count = 0;
  for (int target = 0; target < map.targets; ++target) {
    if (tile_of[target] != kSeveral) continue;
    const int slots = std::exchange(next[target], count);
    count += slots;
  }
  places = IntArray(map.indices.Size());
  shared = IntArray(count);
  for (std::int64_t entry = map.Begin(cuts.front()), end = map.Begin(cuts.back()); entry < end; ++entry) {
    const int target = map.indices[entry];
    const bool is_inner = tile_of[target] != kSeveral;
    places[entry] = is_inner ? target : ~next[target];
    if (!is_inner) shared[next[target]++] = target;
  }
}

}  // namespace pbricks::runtime
