// The library's side of a map.
#pragma once

#include <cstdint>
#include <span>

#include "pbricks/detail/export.hpp"

namespace pbricks::detail {

struct Integers {
  Integers(std::span<const int> values)  // NOLINT(*-explicit-*): the same thing, for the library
      : data(values.data()), size(static_cast<std::int64_t>(values.size())) {}

  const int* data;
  std::int64_t size;
};

/// The start of a map that the library holds. Whatever gives one gives it for ReleaseMap.
struct PlainMap {
  std::int64_t sources;
  std::int64_t targets;
};

inline namespace abi2 {

PBRICKS_API const PlainMap* CreateMap(Integers indices, std::int64_t arity, std::int64_t targets);
PBRICKS_API const PlainMap* CreateRaggedMap(Integers indices, Integers starts, std::int64_t targets);
PBRICKS_API const PlainMap* TransposeMap(const PlainMap* map);
PBRICKS_API const PlainMap* RenumberMap(const PlainMap* map, Integers source_order, Integers target_order);
PBRICKS_API void ReleaseMap(const PlainMap* map) noexcept;

PBRICKS_API const int* FindRow(const PlainMap* map, std::int64_t source, std::int64_t* length);
PBRICKS_API void OrderTargets(const PlainMap* map, int* order);
PBRICKS_API void OrderSources(const PlainMap* map, Integers target_order, int* order);

}  // namespace abi2

struct MapAccess {
  template <class MapType>
  static const PlainMap* Of(const MapType& map) {
    return map.map_.get();
  }
};

}  // namespace pbricks::detail
