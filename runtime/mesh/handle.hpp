#pragma once

#include "pbricks/detail/plain_map.hpp"
#include "runtime/mesh/map.hpp"

namespace pbricks::runtime {

struct Halos;

/// What the public Map and DistributedMap hold.
struct MapHandle : detail::PlainMap {
  explicit MapHandle(std::shared_ptr<const MeshMap> held)
      : PlainMap{held->sources, held->targets}, map(std::move(held)) {}

  static const MapHandle& Of(const detail::PlainMap* plain) { return *static_cast<const MapHandle*>(plain); }

  std::shared_ptr<const MeshMap> map;
  /// Of a DistributedMap, whose `map` has this rank's rows: the same rows for the data that Halos brings
  /// together.
  std::shared_ptr<const MeshMap> local;
  std::shared_ptr<const Halos> halos;
};

}  // namespace pbricks::runtime
