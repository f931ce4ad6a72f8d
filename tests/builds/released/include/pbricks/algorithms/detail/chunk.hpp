// How a group goes through its chunk of a stream.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "pbricks/groups.hpp"

namespace pbricks::detail {

/// Calls `body` with 0 to Count - 1. Unlike a loop, it is sure to leave local arrays in registers.
template <int Count, class Body>
void Repeat(const Body& body) {
  [&]<int... Steps>(std::integer_sequence<int, Steps...>) {
    (body(Steps), ...);
  }(std::make_integer_sequence<int, Count>{});
}

/// How many consecutive elements an item takes at once: one 16-byte access.
template <class T>
inline constexpr int kRunOf = 16 % sizeof(T) == 0 ? 16 / sizeof(T) : 1;

struct Stretch {
  std::int64_t begin, end;
};

inline Stretch ChunkOf(const GroupItem& item, std::int64_t length, std::int64_t size) {
  const std::int64_t begin = item.GroupIndex() * length;
  return {begin, std::min(begin + length, size)};
}

/// An item's loads in flight together, which it takes to keep a GPU's memory busy.
template <class T>
inline constexpr int kBatchOf = kRunOf<T> * (sizeof(T) == 1    ? 2
                                             : sizeof(T) <= 16 ? 4
                                                               : 1);

/// Shares the stretch among the group's items, in no particular order. It begins at a whole run.
template <class T, class Visit>
void VisitAll(const GroupItem& item, const GatherStream<T>& in, Stretch stretch, const Visit& visit) {
  constexpr int kRun = kRunOf<T>, kBatch = kBatchOf<T>;
  const int size = item.GroupSize(), local = item.LocalIndex();
  std::int64_t first = stretch.begin;
  if (size > 1) {
    for (; first + size * kBatch <= stretch.end; first += size * kBatch) {
      const std::int64_t own = (first / kRun + local) * kRun;
      [&]<int... Slots>(std::integer_sequence<int, Slots...>) {
        const T batch[] = {in[own + (Slots / kRun * size * kRun + Slots % kRun)]...};
        (visit(batch[Slots]), ...);
      }(std::make_integer_sequence<int, kBatch>{});
    }
  }
  for (std::int64_t index = first + local; index < stretch.end; index += size) visit(in[index]);
}

}  // namespace pbricks::detail
