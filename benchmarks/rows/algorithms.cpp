// <pbricks/algorithms.hpp>. Our times include allocating temporaries; the peers keep theirs.
#include <algorithm>
#include <numeric>
#include <pbricks/algorithms.hpp>

#include "benchmarks/bench.hpp"

namespace benchmark {
namespace {

constexpr Sizes kLength{.cpu = 1 << 25, .gpu = 1 << 27, .quick = 1 << 22, .tiny = 10'001};

template <class T>
pb::Stream<T> RandomBits(int n) {
  pb::Stream<T> stream(pb::Shape{n});
  std::uint64_t state = 0;
  for (T& value : stream.Edit()) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    value = static_cast<T>(state >> 32);
  }
  return stream;
}

/// `run` takes the options, and is what is timed.
template <class Run>
void OursIs(Bench& bench, const Run& run) {
  bench.OursBy([run](const pb::Options& options) { return [run, options] { return run(options); }; });
}

/// On the CPU, the peer is a plain serial `solve`, which fills a span like `ours`.
template <class T, class Solve>
void MeasureAgainst(Bench& bench, const char* name, const pb::Stream<T>& ours, const Solve& solve) {
  std::vector<T> expected(bench.OnGpu() ? 0 : ours.Size());
  if (!bench.OnGpu()) bench.Rival(name, [&] { return solve(std::span(expected)), pb::Report{}; });
  bench.Measure();
  if (!bench.OnGpu()) bench.Require(std::ranges::equal(ours.Read(), expected));
}

void Scan(Bench& bench) {
  const int n = bench.Size(kLength);
  pb::Stream<std::uint32_t> in = RandomBits<std::uint32_t>(n), out(pb::Shape{n});
  OursIs(bench, [&](const pb::Options& options) { return pb::InclusiveScan(in, out, options); });
  bench.Peers<decltype(peer::Scan)>("Scan", n, bench.In(in), bench.Out<std::uint32_t>(out));
  bench.Moves(8.0 * n);
  MeasureAgainst(bench, "std::inclusive_scan", out, [&](std::span<std::uint32_t> sums) {
    std::inclusive_scan(in.begin(), in.end(), sums.begin());
  });
}

template <class Count>
void MeasureHistogram(Bench& bench, const Count& count) {
  const int n = 2 * bench.Size(kLength);
  const pb::Stream<std::uint8_t> in = RandomBits<std::uint8_t>(n);
  pb::Stream<int> bins(pb::Shape{256});
  OursIs(bench, [&](const pb::Options& options) { return count(in, bins, options); });
  bench.Peers<decltype(peer::Histogram)>("Histogram", n, bench.In(in), bench.Out<int>(bins));
  bench.Moves(n);
  MeasureAgainst(bench, "loop", bins, [&](std::span<int> counts) {
    std::ranges::fill(counts, 0);
    for (const std::uint8_t value : in) ++counts[value];
  });
}

void Histogram(Bench& bench) {
  MeasureHistogram(bench,
                   [](auto& in, auto& bins, auto& options) { return pb::Histogram(in, bins, options); });
}

/// The same as a user would write it, which is fast only if the compiler privatises the bins.
void AtomicHistogram(Bench& bench) {
  const auto count = [](pb::InputStream<std::uint8_t> in, pb::ScatterStream<int> bins) {
    bins.AtomicAdd(in.Current(), 1);
  };
  MeasureHistogram(bench, [&](auto& in, auto& bins, auto& options) {
    bins.Fill(0);
    return pb::GpuBrick(count, options).GetResults(in, bins);
  });
}

/// Sorting in place needs a fresh copy for each run, which CUB does not.
void Sort(Bench& bench) {
  const int n = bench.Size({.cpu = 1 << 23, .gpu = kLength.gpu, .quick = 1 << 20, .tiny = kLength.tiny});
  pb::Stream<std::uint32_t> in = RandomBits<std::uint32_t>(n), keys(pb::Shape{n});
  // A copy runs where its source is, and a launch puts that on the device.
  pb::InclusiveScan(in, keys, bench.GetOptions());
  OursIs(bench, [&](const pb::Options& options) {
    keys.CopyFrom(in);
    return pb::Sort(keys, options);
  });
  bench.Peers<decltype(peer::Sort)>("Sort", n, bench.In(in), bench.Out<std::uint32_t>(keys));
  bench.Moves(8.0 * n);
  MeasureAgainst(bench, "std::sort", keys, [&](std::span<std::uint32_t> sorted) {
    std::ranges::copy(in.Read(), sorted.begin());
    std::sort(sorted.begin(), sorted.end());
  });
}

const bool kAdded = AddRows({
    {"scan", Scan, Targets{{{"std::inclusive_scan"}}}, Targets{{{"cub"}, 0.8}}},
    {"histogram", Histogram, Targets{{{"loop"}}}, Targets{{{"cub"}, 0.7}}},
    {"atomic-histogram", AtomicHistogram, Targets{{{"loop"}}}, Targets{{{"cub"}, 0.7}}},
    {"sort", Sort, Targets{{{"std::sort"}, 3}}, Targets{{{"cub"}, 0.75}}},
});

}  // namespace
}  // namespace benchmark
