// New numbers for a mesh. In each order, `order[new] = old`.
#pragma once

#include "runtime/mesh/map.hpp"

namespace pbricks::runtime {

/// Any stretch of the order is a compact part of the mesh. Targets that share no row with another come last.
void OrderTargets(const MeshMap& map, std::span<int> order);

/// These two throw an ArgumentError if they are given an order that is no permutation.
void OrderSources(const MeshMap& map, std::span<const int> target_order, std::span<int> order);
std::shared_ptr<MeshMap> Renumber(const MeshMap& map, std::span<const int> source_order,
                                  std::span<const int> target_order);

}  // namespace pbricks::runtime
