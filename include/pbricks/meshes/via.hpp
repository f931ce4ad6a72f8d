#pragma once

#include <new>
#include <type_traits>
#include <utility>

#include "pbricks/detail/arguments.hpp"
#include "pbricks/detail/descriptor.hpp"
#include "pbricks/meshes/map.hpp"
#include "pbricks/meshes/parameters.hpp"

namespace pbricks {

/// The argument of a MappedStream or IncrementStream: a map, and data with an element for each of its
/// targets. It keeps a copy of the map, refers to data that has a name, and takes over a temporary.
template <class MapType, class Data>
class Via {
 public:
  using MappedData = Data;

  Via(const MapType& map, Data&& data) : map_(map), data_{std::forward<Data>(data)} {}

  const MapType& GetMap() const { return map_; }
  Data& GetData() const { return data_.value; }

 private:
  struct Holder {
    Data value;
  };

  MapType map_;
  mutable Holder data_;
};

template <class MapType, class Data>
Via(const MapType&, Data&&) -> Via<MapType, Data>;

namespace detail {

/// What the library needs to add values of an increment's type.
struct AdderInfo {
  void (*zero)(void* value);
  /// For each slot in order: adds it to `data[place]`, or copies it to `shared[~place]` if its place is
  /// negative.
  void (*add)(void* data, void* shared, const void* slots, const int* places, std::int64_t count);
  /// The kernel of an Adder.
  const StoredKernel* (*describe)();
};

/// What Argument::data points to for Argument::Kind::kMapped. Argument::shape is the domain.
struct MappedArgument {
  const PlainMap* map;
  Argument data;
  const AdderInfo* adder;  ///< Null for data that is read.
};

template <class T>
struct Adder {
  void operator()(InputStream<T> term, OutputStream<T> sum) const {
    T value = sum.Current();
    value += term.Current();
    sum.Write(value);
  }

  static void Zero(void* value) { ::new (value) T{}; }

  static void AddAll(void* data, void* shared, const void* slots, const int* places, std::int64_t count) {
    for (std::int64_t entry = 0; entry < count; ++entry) {
      const T& slot = static_cast<const T*>(slots)[entry];
      if (const int place = places[entry]; place >= 0) {
        static_cast<T*>(data)[place] += slot;
      } else {
        StoreUnaligned(static_cast<T*>(shared) + ~place, slot);
      }
    }
  }
};

template <class P>
PBRICKS_BUILD_TAG const AdderInfo* AdderOf() {
  if constexpr (kKindOf<P> == ParameterKind::kScatter) {
    using T = typename ParameterTraits<P>::Element;
    static constexpr AdderInfo kInfo{&Adder<T>::Zero, &Adder<T>::AddAll,
                                     &DescribeKernel<Adder<T>, InputStream<T>, OutputStream<T>>};
    return &kInfo;
  } else {
    return nullptr;
  }
}

template <class P>
  requires kIsMapped<P>
class Bound<P> {
 public:
  template <class Data>
  PBRICKS_BUILD_TAG explicit Bound(const Via<Map, Data>& via)
      : Bound(MapAccess::Of(via.GetMap()),
              Bound<GatherStream<typename ParameterTraits<P>::Element>>(via.GetData()).Get()) {}
  PBRICKS_BUILD_TAG Bound(const PlainMap* map, const Argument& data) : mapped_{map, data, AdderOf<P>()} {}

  Argument Get() const {
    return {Argument::Kind::kMapped, Erase(&mapped_), Shape{mapped_.map->sources}, {}, nullptr};
  }

 private:
  MappedArgument mapped_;
};

}  // namespace detail
}  // namespace pbricks
