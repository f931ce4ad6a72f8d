// The library's side of Map.
#include "runtime/cluster/halos.hpp"
#include "runtime/mesh/handle.hpp"
#include "runtime/mesh/renumber.hpp"
#include "runtime/order/handles.hpp"

namespace pbricks::detail::inline abi2 {
namespace {

using runtime::AtBoundary;
using runtime::MapHandle;
using runtime::MeshMap;

std::span<const int> SpanOf(Integers integers) {
  return {integers.data, static_cast<std::size_t>(integers.size)};
}

const MeshMap& MapOf(const PlainMap* map) { return *MapHandle::Of(map).map; }

template <class Make>
const PlainMap* NewHandle(const Make& make) {
  return AtBoundary([&] { return new MapHandle(make()); });
}

}  // namespace

const PlainMap* CreateMap(Integers indices, std::int64_t arity, std::int64_t targets) {
  return NewHandle([&] { return MeshMap::Make(SpanOf(indices), arity, targets); });
}

const PlainMap* CreateRaggedMap(Integers indices, Integers starts, std::int64_t targets) {
  return NewHandle([&] { return MeshMap::Make(SpanOf(indices), SpanOf(starts), targets); });
}

const PlainMap* TransposeMap(const PlainMap* map) {
  return NewHandle([&] { return Transpose(MapOf(map)); });
}

const PlainMap* RenumberMap(const PlainMap* map, Integers source_order, Integers target_order) {
  return NewHandle([&] { return Renumber(MapOf(map), SpanOf(source_order), SpanOf(target_order)); });
}

const PlainMap* CreateDistributedMap(const Piece* indices, std::int64_t targets) {
  return AtBoundary([&] { return runtime::DistributeMap(Piece::Of(indices), targets).release(); });
}

void ReleaseMap(const PlainMap* map) noexcept { delete &MapHandle::Of(map); }

const int* FindRow(const PlainMap* map, std::int64_t source, std::int64_t* length) {
  if (source < 0 || source >= map->sources) {
    throw ArgumentError("Map::Row: there is no row " + std::to_string(source) + " among " +
                        std::to_string(map->sources));
  }
  const std::span<const int> row = MapOf(map).Row(source);
  *length = std::ssize(row);
  return row.data();
}

void OrderTargets(const PlainMap* map, int* order) {
  AtBoundary([&] { runtime::OrderTargets(MapOf(map), {order, order + map->targets}); });
}

void OrderSources(const PlainMap* map, Integers target_order, int* order) {
  AtBoundary([&] { runtime::OrderSources(MapOf(map), SpanOf(target_order), {order, order + map->sources}); });
}

}  // namespace pbricks::detail::inline abi2
