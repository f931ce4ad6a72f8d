#include "runtime/mesh/tiling.hpp"

#include <algorithm>
#include <utility>

namespace pbricks::runtime {

Tiling::Tiling(const MeshMap& map, std::span<const std::int64_t> cuts) : places(map.indices), shared(0) {
  if (cuts.size() <= 2) return;
  constexpr int kUnnamed = -1;
  std::vector<int> owner(map.targets, kUnnamed);
  std::vector<int> next(map.targets);
  places = IntArray(map.indices.Size());
  for (int tile = 0; tile + 1 < std::ssize(cuts); ++tile) {
    for (std::int64_t entry = map.Begin(cuts[tile]), end = map.Begin(cuts[tile + 1]); entry < end; ++entry) {
      const int target = map.indices[entry];
      if (owner[target] == kUnnamed) owner[target] = tile;
      places[entry] = owner[target] == tile ? target : ~target;
      if (owner[target] != tile) ++next[target];
    }
  }
  // Each count becomes the number of the target's first shared slot.
  int count = 0;
  for (int& slots : next) count += std::exchange(slots, count);
  shared = IntArray(count);
  for (int& place : places.Values()) {
    if (place >= 0) continue;
    const int target = ~place;
    shared[next[target]] = target;
    place = ~next[target]++;
  }
}

}  // namespace pbricks::runtime
