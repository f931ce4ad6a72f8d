#pragma once

#include <memory>

#include "pbricks/cluster/distributed_stream.hpp"

namespace pbricks {

/// A map whose sources and targets are spread evenly over the ranks, as the elements of a DistributedStream
/// are. Each rank keeps its own rows, and knows which targets it has in common with others. Use it in a Via,
/// from <pbricks/meshes.hpp>, with a ClusterBrick.
class DistributedMap {
 public:
  /// Collective. `indices` has the shape {sources, arity}, and holds global numbers below `targets`.
  DistributedMap(const DistributedStream<int>& indices, std::int64_t targets)
      : map_(detail::CreateDistributedMap(detail::PieceAccess::Of(indices), targets), detail::ReleaseMap) {}

  // A move is a copy, so no map is ever left empty-handed.
  DistributedMap(const DistributedMap&) = default;
  DistributedMap& operator=(const DistributedMap&) = default;

  /// These count all ranks'.
  std::int64_t Sources() const { return map_->sources; }
  std::int64_t Targets() const { return map_->targets; }

 private:
  friend detail::MapAccess;

  std::shared_ptr<const detail::PlainMap> map_;
};

}  // namespace pbricks
