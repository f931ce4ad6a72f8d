#pragma once

#include <algorithm>
#include <cmath>
#include <pbricks/meshes.hpp>
#include <random>
#include <vector>

#include "tests/support/provider.hpp"

namespace pbricks::test {

using MeshMap = pbricks::Map;
using Doubles = std::vector<double>;

/// Of many magnitudes, so that another order of addition shows in the bits.
inline Doubles Scattered(std::int64_t count, int seed) {
  std::mt19937 random(seed);
  Doubles values(count);
  for (double& value : values)
    value = std::ldexp(static_cast<int>(random()), -31 - static_cast<int>(random() % 20));
  return values;
}

inline std::vector<int> Shuffled(int count, int seed) {
  std::vector<int> order = Iota(count);
  std::ranges::shuffle(order, std::mt19937(seed));
  return order;
}

/// The edges of a square of nodes that is cut into triangles, row by row.
inline std::vector<int> GridEdges(int side) {
  std::vector<int> ends;
  for (int node = 0; node < side * side; ++node) {
    const bool right = node % side + 1 < side, down = node / side + 1 < side;
    if (right) ends.insert(ends.end(), {node, node + 1});
    if (down) ends.insert(ends.end(), {node + side, node});
    if (right && down) ends.insert(ends.end(), {node, node + side + 1});
  }
  return ends;
}

inline MeshMap Grid(int side) { return {GridEdges(side), 2, side * side}; }

inline MeshMap Scrambled(const MeshMap& map) {
  return map.Renumbered(Shuffled(static_cast<int>(map.Sources()), 1),
                        Shuffled(static_cast<int>(map.Targets()), 2));
}

/// Every edge names node 0.
inline MeshMap Star(int edges) {
  std::vector<int> ends;
  for (int edge = 0; edge < edges; ++edge) ends.insert(ends.end(), {0, edge + 1});
  return {ends, 2, edges + 1};
}

struct Exchange {
  void operator()(MappedStream<double> level, InputStream<double> rate, IncrementStream<double> gain) const {
    const double flow = rate.Current() * (level[0] - level[1]);
    gain.Add(0, -flow);
    gain.Add(1, flow);
  }
};

/// What Exchange leaves in `gains`, by a plain loop.
inline Doubles Exchanged(const MeshMap& ends, const Doubles& levels, const Doubles& rates, Doubles gains) {
  for (std::int64_t edge = 0; edge < ends.Sources(); ++edge) {
    const std::span<const int> row = ends.Row(edge);
    const double flow = rates[edge] * (levels[row[0]] - levels[row[1]]);
    gains[row[0]] -= flow;
    gains[row[1]] += flow;
  }
  return gains;
}

}  // namespace pbricks::test
