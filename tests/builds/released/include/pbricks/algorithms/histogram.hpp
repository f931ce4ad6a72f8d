// Counting elements by bin.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "pbricks/algorithms/detail/chunk.hpp"
#include "pbricks/algorithms/detail/passes.hpp"

namespace pbricks {
namespace detail {

template <class F, class T>
concept BinFunction = std::integral<std::remove_cvref_t<std::invoke_result_t<const F&, const T&>>>;

struct OwnValue {
  template <class T>
  T operator()(T value) const {
    return value;
  }
};

struct EvenBins {
  double low, high, count;

  std::int64_t operator()(double value) const {
    if (!(value >= low && value < high)) return -1;
    // Multiplying first puts whole numbers on an edge in the right bin. Rounding can reach `count`.
    return static_cast<std::int64_t>(std::min((value - low) * count / (high - low), count - 1));
  }
};

/// With `Private`, a group counts in its own memory and adds to the bins once.
template <bool Private, class T, class Count, class BinOf>
struct CountChunks {
  BinOf bin_of;

  void operator()(GroupItem item, GroupArray<std::uint32_t> own, GatherStream<T> in, std::int64_t length,
                  ScatterStream<Count> bins) const {
    VisitAll(item, in, ChunkOf(item, length, in.Size()), [&](const T& element) {
      const auto bin = static_cast<std::int64_t>(bin_of(element));
      if (bin < 0 || bin >= (Private ? own.Size() : bins.Size())) return;
      if constexpr (Private) {
        own.AtomicAdd(bin, 1);
      } else {
        bins.AtomicAdd(bin, 1);
      }
    });
    if constexpr (Private) {
      item.Barrier();
      for (int bin = item.LocalIndex(); bin < own.Size(); bin += item.GroupSize()) {
        if (own[bin] != 0) bins.AtomicAdd(bin, static_cast<Count>(own[bin]));
      }
    }
  }
};

template <class T, class Count>
void RequireSeparate(const Stream<T>& in, const Stream<Count>& bins) {
  if (static_cast<const void*>(&in) == &bins) RefuseArgument("Histogram", "the bins are also the input");
}

template <class T, class Count, class BinOf>
Report Histogram(Passes passes, const Stream<T>& in, Stream<Count>& bins, const BinOf& bin_of) {
  static_assert(std::is_integral_v<Count> && sizeof(Count) >= 4, "pbricks: bins are 32- or 64-bit integers");
  RequireSeparate(in, bins);
  if (std::cmp_greater(in.Size(), std::numeric_limits<Count>::max())) {
    RefuseArgument("Histogram",
                   std::to_string(in.Size()) + " elements could overflow a bin; use 64-bit bins");
  }
  bins.Fill(0);
  if (in.Size() == 0 || bins.Size() == 0) return passes.GetReport();
  constexpr std::int64_t kMostPrivateBins = (32 << 10) / sizeof(std::uint32_t);
  const Chunks chunks = passes.Divide(in.Size(), kGroup * kBatchOf<T>);
  if (bins.Size() <= kMostPrivateBins) {
    passes.Run(CountChunks<true, T, Count, BinOf>{bin_of}, chunks.groups, Shape{bins.Size()}, in,
               chunks.length, bins);
  } else {
    passes.Run(CountChunks<false, T, Count, BinOf>{bin_of}, chunks.groups, Shape{1}, in, chunks.length, bins);
  }

  return passes.GetReport();
}

}  // namespace detail

/// Sets bins[i] to the number of elements for which `bin_of` gives i. An element that has no bin is
/// not counted.
template <class T, class Count, detail::BinFunction<T> BinOf>
PBRICKS_BUILD_TAG Report Histogram(const Stream<T>& in, Stream<Count>& bins, BinOf bin_of,
                                   const Options& options = {}) {
  detail::RequireSeparate(in, bins);
  // `bin_of` may throw or be refused, which must leave the bins as they were.
  Stream<Count> counts(bins.GetShape());
  const Report report = detail::Histogram({options, detail::Code::kUsers}, in, counts, bin_of);
  bins = std::move(counts);
  return report;
}

/// Each integer is the number of its bin.
template <std::integral T, class Count>
PBRICKS_BUILD_TAG Report Histogram(const Stream<T>& in, Stream<Count>& bins, const Options& options = {}) {
  return detail::Histogram({options, detail::Code::kOurs}, in, bins, detail::OwnValue{});
}

/// The bins divide [low, high) evenly. The arithmetic is in double.
template <class T, class Count>
  requires detail::BuiltInNumber<T>
PBRICKS_BUILD_TAG Report Histogram(const Stream<T>& in, Stream<Count>& bins, double low, double high,
                                   const Options& options = {}) {
  const auto count = static_cast<double>(bins.Size());
  if (!(low < high && (high - low) * count <= std::numeric_limits<double>::max())) {
    std::array<char, 96> problem{};
    std::snprintf(problem.data(), problem.size(), "the range from %g to %g is empty or not finite", low,
                  high);
    detail::RefuseArgument("Histogram", problem.data());
  }
  return detail::Histogram({options, detail::Code::kOurs}, in, bins, detail::EvenBins{low, high, count});
}

}  // namespace pbricks
