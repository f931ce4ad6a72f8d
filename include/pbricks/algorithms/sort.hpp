// Stable sorting. Streams of several axes are taken in row-major order.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>

#include "pbricks/algorithms/detail/radix_sort.hpp"

namespace pbricks {
namespace detail {

/// Merges neighbouring sorted runs of `width` keys. Each item makes `span` of the results; both
/// numbers are powers of two. `imbalance` stays zero if each key was taken once.
template <class Less, class K, class... V>
struct MergeRuns {
  Less less;

  void operator()(Item item, std::int64_t width, std::int64_t span, Reduce<std::uint32_t> imbalance,
                  GatherStream<K> keys, GatherStream<V>... values, ScatterStream<K> new_keys,
                  ScatterStream<V>... new_values) const {
    const std::int64_t stop = std::min((item.Index() + 1) * span, keys.Size());
    std::uint32_t own = 0;
    for (std::int64_t to = item.Index() * span; to < stop;) {
      const std::int64_t begin = to & -(2 * width);
      const std::int64_t middle = std::min(begin + width, keys.Size());
      const std::int64_t end = std::min(middle + width, keys.Size());
      std::int64_t left = Split(keys, begin, middle, end, to), right = middle + (to - left);
      for (; to < std::min(stop, end); ++to) {
        const bool from_right = left == middle || (right < end && less(keys[right], keys[left]));
        const std::int64_t from = from_right ? right++ : left++;
        new_keys[to] = keys[from];
        ((new_values[to] = values[from]), ...);
        own += Scramble(from) - Scramble(to);
      }
    }
    imbalance.Sum(own);
  }

  static std::uint32_t Scramble(std::int64_t index) {
    const std::uint32_t mixed = static_cast<std::uint32_t>(index) * 0x9e3779b1U;
    return (mixed ^ mixed >> 15) * 0x85ebca6bU;
  }

  /// The first key of the left run that comes at or after `to` in the merge.
  std::int64_t Split(const GatherStream<K>& keys, std::int64_t begin, std::int64_t middle, std::int64_t end,
                     std::int64_t to) const {
    std::int64_t low = std::max(begin, to - (end - middle)), high = std::min(to, middle);
    while (low < high) {
      const std::int64_t left = low + (high - low) / 2;
      if (less(keys[middle + (to - left) - 1], keys[left])) {
        high = left;
      } else {
        low = left + 1;
      }
    }
    return low;
  }
};

template <class Less, class K, class... V>
void MergeSort(Passes& passes, const Less& less, Stream<K>& keys, Stream<V>&... values) {
  const std::int64_t span = passes.OnHost() ? 256 : 8;
  SortBuffers<K, V...> buffers(keys, values...);
  for (std::int64_t width = 1; width < keys.Size(); width *= 2) {
    std::uint32_t imbalance = 0;
    buffers.Pass(passes, MergeRuns<Less, K, V...>{less}, Shape{DivideUp(keys.Size(), span)}, width, span,
                 imbalance);
    if (imbalance == 0) continue;
    buffers.Swap();
    RefuseArgument(
        "Sort",
        "`less` is no strict weak order on these keys, as with < on NaNs; they are all kept, unsorted");
  }
}

template <class Less, class K>
concept Ascending = std::same_as<Less, std::less<>> || std::same_as<Less, std::less<K>> ||
                    std::same_as<Less, std::ranges::less>;
template <class Less, class K>
concept Descending = std::same_as<Less, std::greater<>> || std::same_as<Less, std::greater<K>> ||
                     std::same_as<Less, std::ranges::greater>;

template <class Less>
struct NansLast {
  Less less;

  // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself
  bool operator()(const auto& a, const auto& b) const { return less(a, b) || (a == a && b != b); }
};

template <class Less, class K>
inline constexpr Code kSortCode =
    RadixKey<K> && (Ascending<Less, K> || Descending<Less, K>) ? Code::kOurs : Code::kUsers;

template <class Less, class K, class... V>
Report Sort(Passes passes, const Less& less, Stream<K>& keys, Stream<V>&... values) {
  RequirePassiveStreams("Sort", keys, values...);
  if (keys.Size() < 2) return passes.GetReport();
  if constexpr (kSortCode<Less, K> == Code::kOurs) {
    RadixSort(passes, Descending<Less, K>, keys, values...);
  } else if constexpr (BuiltInReal<K> && (Ascending<Less, K> || Descending<Less, K>)) {
    MergeSort(passes, NansLast<Less>{less}, keys, values...);
  } else {
    MergeSort(passes, less, keys, values...);
  }
  return passes.GetReport();
}

}  // namespace detail

/// Sorts by `less`, a strict weak order, and keeps equal keys in their order. Numbers under std::less
/// or std::greater have their NaNs put last, and most types of them take a much faster radix sort.
template <class K, std::predicate<const K&, const K&> Less>
PBRICKS_BUILD_TAG Report Sort(Stream<K>& keys, Less less, const Options& options = {}) {
  return detail::Sort({options, detail::kSortCode<Less, K>}, less, keys);
}

template <class K>
PBRICKS_BUILD_TAG Report Sort(Stream<K>& keys, const Options& options = {}) {
  return Sort(keys, std::less<>{}, options);
}

/// Like Sort, and moves each value with its key. `values` has the shape of `keys`.
template <class K, class V, std::predicate<const K&, const K&> Less>
PBRICKS_BUILD_TAG Report SortByKey(Stream<K>& keys, Stream<V>& values, Less less,
                                   const Options& options = {}) {
  detail::RequireShape("SortByKey", "the stream of values", values.GetShape(), keys.GetShape());
  if (static_cast<void*>(&keys) == &values)
    detail::RefuseArgument("SortByKey", "the values are also the keys");
  return detail::Sort({options, detail::kSortCode<Less, K>}, less, keys, values);
}

template <class K, class V>
PBRICKS_BUILD_TAG Report SortByKey(Stream<K>& keys, Stream<V>& values, const Options& options = {}) {
  return SortByKey(keys, values, std::less<>{}, options);
}

}  // namespace pbricks
