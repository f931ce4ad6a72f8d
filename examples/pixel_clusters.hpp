// A particle that crosses a module of a pixel detector leaves charge in a few touching pixels.
// This finds those clusters in one event's raw words, and the centre of each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pbricks/algorithms.hpp>
#include <vector>

namespace detector {

namespace pb = pbricks;

inline constexpr int kModules = 256;

struct Pixel {
  int module, row, column, charge;
};

struct Cluster {
  int module, pixels;
  float row, column;
  bool operator==(const Cluster&) const = default;
};

/// A word has a byte for each field, so sorting words sorts by place. Charges are 1 to 256.
inline std::uint32_t Pack(const Pixel& pixel) {
  return static_cast<std::uint32_t>(pixel.module) << 24 | pixel.row << 16 | pixel.column << 8 |
         (pixel.charge - 1);
}

inline constexpr auto kUnpack = [](pb::InputStream<std::uint32_t> word, pb::OutputStream<Pixel> pixel,
                                   pb::OutputStream<int> label) {
  const auto byte = [&](int number) { return static_cast<int>(word.Current() >> 8 * number & 255); };
  pixel.Write({byte(3), byte(2), byte(1), byte(0) + 1});
  label.Write(word.X());
};

/// One group for each module. Touching pixels take the lower of their labels until none differ, which
/// leaves each with the index of its cluster's first pixel.
inline constexpr auto kLabel = [](pb::GroupItem item, pb::GatherStream<Pixel> pixels,
                                  pb::ScatterStream<int> labels) {
  const auto first_of = [&](int module) {
    const auto is_before = [&](const Pixel& pixel) { return pixel.module < module; };
    return static_cast<int>(std::partition_point(pixels.begin(), pixels.end(), is_before) - pixels.begin());
  };
  const int begin = first_of(item.GroupX()), end = first_of(item.GroupX() + 1);
  for (bool changed = begin < end; item.Any(changed);) {
    changed = false;
    for (int i = begin + item.LocalIndex(); i < end; i += item.GroupSize()) {
      for (int j = i - 1; j >= begin && pixels[j].row >= pixels[i].row - 1; --j) {
        if (std::abs(pixels[j].column - pixels[i].column) > 1) continue;
        const int own = labels.AtomicMin(i, i), other = labels.AtomicMin(j, own);
        labels.AtomicMin(i, other);
        changed |= own != other;
      }
    }
  }
};

inline constexpr auto kIsFirst = [](pb::InputStream<int> label, pb::OutputStream<int> first) {
  first.Write(label.Current() == label.X() ? 1 : 0);
};

/// Integer sums come out the same in any order.
enum Sum : std::uint8_t { kModule, kPixels, kCharge, kRowMoment, kColumnMoment, kSums };

inline constexpr auto kAddUp = [](pb::InputStream<Pixel> in, pb::InputStream<int> label,
                                  pb::GatherStream<int> numbers, pb::ScatterStream<std::int64_t> sums) {
  const Pixel pixel = in.Current();
  const std::int64_t own = std::int64_t{kSums} * numbers[label.Current()];
  sums.AtomicMax(own + kModule, pixel.module);
  sums.AtomicAdd(own + kPixels, 1);
  sums.AtomicAdd(own + kCharge, pixel.charge);
  sums.AtomicAdd(own + kRowMoment, pixel.charge * pixel.row);
  sums.AtomicAdd(own + kColumnMoment, pixel.charge * pixel.column);
};

inline constexpr auto kCentre = [](pb::GatherStream<std::int64_t> sums, pb::OutputStream<Cluster> cluster) {
  const auto sum = [&](int which) { return sums(cluster.X(), which); };
  const auto charge = static_cast<float>(sum(kCharge));
  cluster.Write({static_cast<int>(sum(kModule)), static_cast<int>(sum(kPixels)),
                 static_cast<float>(sum(kRowMoment)) / charge,
                 static_cast<float>(sum(kColumnMoment)) / charge});
};

/// The words may come in any order. The clusters come in that of their first pixels.
inline std::vector<Cluster> FindClusters(const std::vector<std::uint32_t>& event,
                                         const pb::Options& options = {}) {
  pb::Stream<std::uint32_t> words(event);
  pb::Stream<Pixel> pixels(words.GetShape());
  pb::Stream<int> labels(words.GetShape()), firsts(words.GetShape()), numbers(words.GetShape());
  pb::Sort(words, options);
  pb::GpuBrick(kUnpack, options).Launch(words, pixels, labels);
  pb::GpuBrick(kLabel, options).Launch(pb::Groups{pb::Shape{kModules}, pb::Shape{32}}, pixels, labels);
  pb::GpuBrick(kIsFirst, options).Launch(labels, firsts);
  pb::ExclusiveScan(firsts, numbers, 0, options);

  int count = 0;
  pb::GpuBrick([](pb::InputStream<int> first, pb::Reduce<int> total) { total.Sum(first.Current()); }, options)
      .GetResults(firsts, count);
  pb::Stream<std::int64_t> sums(pb::Shape{count, kSums});
  pb::Stream<Cluster> clusters(pb::Shape{count});
  pb::GpuBrick(kAddUp, options).Launch(pixels, labels, numbers, sums);
  pb::GpuBrick(kCentre, options).Launch(sums, clusters);
  return clusters.ToVector();
}

}  // namespace detector
