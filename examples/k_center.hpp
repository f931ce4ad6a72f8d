// k-center clustering of colours: k centres that make the largest distance from a point to its
// nearest centre, the radius, small. Distances here are squared. The points never leave the device.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <pbricks/pbricks.hpp>
#include <vector>

#include "support/image.hpp"

namespace k_center {

namespace pb = pbricks;

inline int Distance(Rgb a, Rgb b) {
  const int red = a.red - b.red, green = a.green - b.green, blue = a.blue - b.blue;
  return red * red + green * green + blue * blue;
}

/// The largest of these keys holds the farthest colour, so a plain maximum finds it.
inline std::int64_t Key(int distance, Rgb colour) {
  return std::int64_t{distance} << 24 | colour.red << 16 | colour.green << 8 | colour.blue;
}
inline Rgb ColourOf(std::int64_t key) {
  return {static_cast<std::uint8_t>(key >> 16), static_cast<std::uint8_t>(key >> 8),
          static_cast<std::uint8_t>(key)};
}

inline constexpr int kFar = std::numeric_limits<int>::max();

inline constexpr auto kAddCentre = [](Rgb centre, pb::InputStream<Rgb> point, pb::OutputStream<int> nearest,
                                      pb::Reduce<std::int64_t> farthest) {
  const int distance = std::min(nearest.Current(), Distance(point.Current(), centre));
  nearest.Write(distance);
  farthest.Max(Key(distance, point.Current()));
};

inline constexpr auto kFirstCentre = [](pb::InputStream<Rgb> point, pb::Reduce<std::int64_t> first) {
  first.Max(Key(0, point.Current()));
};

/// Farthest-first traversal: each centre is the point farthest from those before it. The radius is at
/// most twice the best.
inline std::vector<Rgb> FarthestFirst(const pb::Stream<Rgb>& points, int k, const pb::Options& options = {}) {
  pb::Stream<int> nearest(points.GetShape(), kFar);
  std::int64_t farthest = 0;
  pb::GpuBrick(kFirstCentre, options).GetResults(points, farthest);
  std::vector<Rgb> centres{ColourOf(farthest)};
  while (std::ssize(centres) < k) {
    farthest = 0;
    pb::GpuBrick(kAddCentre, options).GetResults(centres.back(), points, nearest, farthest);
    centres.push_back(ColourOf(farthest));
  }
  return centres;
}

/// The same traversal by each group, of its own part of the points and into its own row of `centres`.
inline constexpr auto kCentresOfParts = [](pb::GroupItem item, pb::GatherStream<Rgb> points,
                                           pb::ScatterStream<int> nearest, pb::ScatterStream<Rgb> centres) {
  const std::int64_t begin = points.Size() * item.GroupIndex() / item.GroupCount();
  const std::int64_t end = points.Size() * (item.GroupIndex() + 1) / item.GroupCount();
  Rgb centre = points[begin];
  for (int step = 0; step < centres.Width(); ++step) {
    if (item.LocalIndex() == 0) centres(item.GroupIndex(), step) = centre;
    std::int64_t farthest = Key(0, centre);
    for (std::int64_t i = begin + item.LocalIndex(); i < end; i += item.GroupSize()) {
      nearest[i] = std::min(step == 0 ? kFar : nearest[i], Distance(points[i], centre));
      farthest = std::max(farthest, Key(nearest[i], points[i]));
    }
    centre = ColourOf(item.Max(farthest));
  }
};

/// k centres for each part, then k centres of those. The radius is at most four times the best.
inline std::vector<Rgb> InTwoRounds(const pb::Stream<Rgb>& points, int k, int parts,
                                    const pb::Options& options = {}) {
  pb::Stream<int> nearest(points.GetShape());
  pb::Stream<Rgb> candidates(pb::Shape{parts, k});
  pb::GpuBrick(kCentresOfParts, options)
      .GetResults(pb::Groups{pb::Shape{parts}, pb::Shape{256}}, points, nearest, candidates);
  return FarthestFirst(candidates, k, options);
}

inline Rgb Nearest(Rgb point, pb::GatherStream<Rgb> centres) {
  std::int64_t best = Key(kFar, {});
  for (const Rgb centre : centres) best = std::min(best, Key(Distance(point, centre), centre));
  return ColourOf(best);
}

inline constexpr auto kCost = [](pb::InputStream<Rgb> point, pb::GatherStream<Rgb> centres,
                                 pb::Reduce<int> cost) {
  cost.Max(Distance(point.Current(), Nearest(point.Current(), centres)));
};

/// The square of the radius.
inline int Cost(const pb::Stream<Rgb>& points, const std::vector<Rgb>& centres,
                const pb::Options& options = {}) {
  int cost = 0;
  pb::GpuBrick(kCost, options).GetResults(points, centres, cost);
  return cost;
}

}  // namespace k_center
