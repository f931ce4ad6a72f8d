#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "pbricks/detail/plain_map.hpp"

namespace pbricks {

/// Gives each *source*, such as an edge, a row of *targets*, such as its nodes. It holds a copy of its
/// indices and never changes, so it is cheap to copy and any thread may use it.
class Map {
 public:
  /// No sources and no targets.
  Map() : Map({}, 1, 0) {}
  /// Rows of `arity` indices each. An index is at least 0 and less than `targets`, and may come twice in a
  /// row.
  Map(std::span<const int> indices, std::int64_t arity, std::int64_t targets)
      : Map(detail::CreateMap(indices, arity, targets)) {}
  /// Row `i` is `indices[starts[i]]` up to `indices[starts[i + 1]]`, and may be empty.
  Map(std::span<const int> indices, std::span<const int> starts, std::int64_t targets)
      : Map(detail::CreateRaggedMap(indices, starts, targets)) {}

  // A move is a copy, so no map is ever left empty-handed.
  Map(const Map&) = default;
  Map& operator=(const Map&) = default;

  std::int64_t Sources() const { return map_->sources; }
  std::int64_t Targets() const { return map_->targets; }
  /// Valid while the map or a copy of it lives.
  std::span<const int> Row(std::int64_t source) const {
    std::int64_t length = 0;
    const int* row = detail::FindRow(map_.get(), source, &length);
    return {row, static_cast<std::size_t>(length)};
  }

  /// For each target the sources that name it, rising, and once for each mention.
  Map Transposed() const { return Map(detail::TransposeMap(map_.get())); }

  /// The same mesh in new numbers. Each order is a permutation with `order[new] = old`.
  Map Renumbered(std::span<const int> source_order, std::span<const int> target_order) const {
    return Map(detail::RenumberMap(map_.get(), source_order, target_order));
  }

 private:
  friend detail::MapAccess;

  explicit Map(const detail::PlainMap* map) : map_(map, detail::ReleaseMap) {}

  std::shared_ptr<const detail::PlainMap> map_;
};

/// An order of the targets, with `order[new] = old`, in which any stretch is a compact part of the mesh.
inline std::vector<int> OrderTargets(const Map& map) {
  std::vector<int> order(static_cast<std::size_t>(map.Targets()));
  detail::OrderTargets(detail::MapAccess::Of(map), order.data());
  return order;
}

/// An order of the sources that follows `target_order`: stable by their lowest new target, with empty rows
/// last.
inline std::vector<int> OrderSources(const Map& map, std::span<const int> target_order) {
  std::vector<int> order(static_cast<std::size_t>(map.Sources()));
  detail::OrderSources(detail::MapAccess::Of(map), target_order, order.data());
  return order;
}

}  // namespace pbricks
