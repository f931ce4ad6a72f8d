// Stream compaction.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <utility>

#include "pbricks/algorithms/detail/tile.hpp"

namespace pbricks {
namespace detail {

template <class T, class Keep>
struct OneIfKept {
  Keep keep;

  int operator()(const T& element) const { return keep(element) ? 1 : 0; }
};

template <bool Serial, class T, class Keep>
struct CopyChunks {
  OneIfKept<T, Keep> count;

  void operator()(GroupItem item, GroupArray<int> parts, GatherStream<T> in, std::int64_t length,
                  GatherStream<std::int64_t> starts, ScatterStream<T> out) const {
    const std::int64_t start = starts[item.GroupIndex()];
    ScanStretch<Serial>(item, parts, in, ChunkOf(item, length, in.Size()), {0, true}, count, std::plus<>{},
                        [&](std::int64_t, const T& element, int before, int after) {
                          if (after != before) out[start + before] = element;
                        });
  }
};

template <class T, class Keep>
Report CopyIf(Passes passes, const Stream<T>& in, Stream<T>& out, const Keep& keep) {
  static_assert(std::is_default_constructible_v<T>, "pbricks: CopyIf's elements need a default constructor");
  RequirePassiveStreams("CopyIf", in);
  using Count = OneIfKept<T, Keep>;
  using Plus = std::plus<>;
  InChunks<T, int, Plus>(passes, in.Size(),
                         [&]<bool Serial>(std::bool_constant<Serial>, const Chunks& chunks) {
                           const Shape parts = chunks.groups.size;
                           Stream<int> counts(chunks.groups.count);
                           passes.Run(TotalChunks<Serial, T, int, Count, Plus>{{keep}, {}}, chunks.groups,
                                      parts, in, chunks.length, counts);
                           // The host needs the total to allocate, and the counts are few.
                           Stream<std::int64_t> starts(counts.GetShape());
                           std::int64_t total = 0;
                           for (auto start = starts.Edit().begin(); const int count : counts)
                             *start++ = std::exchange(total, total + count);
                           Stream<T> kept(Shape{total});
                           passes.Run(CopyChunks<Serial, T, Keep>{{keep}}, chunks.groups, parts, in,
                                      chunks.length, starts, kept);
                           out = std::move(kept);
                         });
  return passes.GetReport();
}

}  // namespace detail

/// Replaces `out` by a stream of one axis with the elements that `keep` accepts, in their order.
/// `keep` sees each element twice. `out` may be the same stream as `in`.
template <class T, std::predicate<const T&> Keep>
PBRICKS_BUILD_TAG Report CopyIf(const Stream<T>& in, Stream<T>& out, Keep keep, const Options& options = {}) {
  return detail::CopyIf({options, detail::Code::kUsers}, in, out, keep);
}

}  // namespace pbricks
