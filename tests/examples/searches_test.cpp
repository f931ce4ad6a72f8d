// The examples that sort, cluster or detect, each against plain code.
#include <algorithm>
#include <bit>
#include <future>
#include <numeric>
#include <random>
#include <set>

#include "examples/bitonic_sort.hpp"
#include "examples/k_center.hpp"
#include "examples/lines.hpp"
#include "examples/pixel_clusters.hpp"
#include "tests/support/provider.hpp"

namespace pb = pbricks;

namespace {

const pb::Options kStrict{.allow_fallback = false};

TEST_CASE("The bitonic network sorts any length") {
  std::mt19937 random(1);
  for (const int length : {0, 1, 2, 3, 64, 1001}) {
    std::vector<int> values(length);
    for (int& value : values) value = static_cast<int>(random() % 500) - 250;
    pb::Stream<int> keys(values);
    bitonic::Sort(keys, kStrict);
    std::ranges::sort(values);
    CHECK(keys.ToVector() == values);
  }
}

/// The squared distance from a point to the nearest centre.
int Gap(Rgb point, const std::vector<Rgb>& centres) {
  double least = INFINITY;
  for (const Rgb c : centres)
    least = std::min(least, std::hypot(c.red - point.red, c.green - point.green, c.blue - point.blue));
  return static_cast<int>(std::lround(least * least));
}

int PlainCost(const std::vector<Rgb>& points, const std::vector<Rgb>& centres) {
  int cost = 0;
  for (const Rgb point : points) cost = std::max(cost, Gap(point, centres));
  return cost;
}

int BestCost(const std::vector<Rgb>& points, int k) {
  int best = k_center::kFar;
  for (unsigned subset = 1; subset < 1U << points.size(); ++subset) {
    if (std::popcount(subset) != k) continue;
    std::vector<Rgb> centres;
    for (unsigned rest = subset; rest != 0; rest &= rest - 1)
      centres.push_back(points[std::countr_zero(rest)]);
    best = std::min(best, PlainCost(points, centres));
  }
  return best;
}

TEST_CASE("k-center keeps within 2 and 4 times the best radius") {
  std::mt19937 random(2);
  const auto level = [&] { return static_cast<std::uint8_t>(random() % 2 * 200 + random() % 20); };
  for (int trial = 0; trial < 12; ++trial) {
    const int k = 1 + trial % 4, parts = trial == 0 ? 15 : 1 + trial % 3;
    std::vector<Rgb> colours(12);
    for (Rgb& colour : colours) colour = {level(), level(), static_cast<std::uint8_t>(random() % 30)};
    const pb::Stream<Rgb> points(colours);
    const std::vector<Rgb> one = k_center::FarthestFirst(points, k, kStrict);
    const std::vector<Rgb> two = k_center::InTwoRounds(points, k, parts, kStrict);
    CAPTURE(trial);
    REQUIRE((std::ssize(one) == k && std::ssize(two) == k));
    for (int next = 1; next < k; ++next) {
      const std::vector<Rgb> earlier(one.begin(), one.begin() + next);
      CHECK(Gap(one[next], earlier) == PlainCost(colours, earlier));
    }
    CHECK(PlainCost(one, colours) + PlainCost(two, colours) == 0);
    CHECK(k_center::Cost(points, two, kStrict) == PlainCost(colours, two));
    CHECK(PlainCost(colours, one) <= 2 * 2 * BestCost(colours, k));
    CHECK(PlainCost(colours, two) <= 4 * 4 * BestCost(colours, k));
  }
}

std::vector<int> PlainVotes(const std::vector<std::uint8_t>& image, int height, int width, int columns) {
  std::vector<int> votes(180 * columns);
  for (int pixel = 0; pixel < height * width; ++pixel) {
    const int y = pixel / width, x = pixel % width;
    float dx = 0, dy = 0;
    for (int tap = 0; tap < 9; ++tap) {
      const int i = tap / 3 - 1, j = tap % 3 - 1;
      const int value = image[std::clamp(y + i, 0, height - 1) * width + std::clamp(x + j, 0, width - 1)];
      dx += static_cast<float>(j * (2 - i * i) * value);
      dy += static_cast<float>(i * (2 - j * j) * value);
    }
    for (int degrees = 0; degrees < 180 && std::hypot(dx, dy) >= 100; ++degrees) {
      const auto [cosine, sine] = lines::Normal(degrees);
      const float along = dx * cosine + dy * sine;
      if (along * along >= 0.95f * (dx * dx + dy * dy))
        ++votes[degrees * columns + columns / 2 + std::lround(x * cosine + y * sine)];
    }
  }
  return votes;
}

TEST_CASE("The Hough transform counts like a plain loop, and finds the lines that were drawn") {
  constexpr int kHeight = 90, kWidth = 70;
  std::vector<std::uint8_t> image;
  const auto past = [](double distance) { return std::clamp(0.5 + distance / 2, 0.0, 1.0); };
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x)
      image.push_back(std::lround(100 * (past(x - 12) + past(0.5 * x + 0.866 * y - 60))));
  }
  const pb::Stream<int> votes = lines::Vote(pb::Stream(image, pb::Shape{kHeight, kWidth}), kStrict);
  CHECK((votes.ToVector() == PlainVotes(image, kHeight, kWidth, static_cast<int>(votes.GetShape()[1]))));

  const std::vector<lines::Line> found = lines::Strongest(votes, 2, kStrict);
  REQUIRE(found.size() == 2);
  for (const auto& [degrees, distance] : {std::pair{0, 12}, std::pair{60, 60}}) {
    CHECK(std::ranges::any_of(found, [&](const lines::Line& line) {
      return std::abs(line.degrees - degrees) <= 1 && std::abs(line.distance - distance) <= 1;
    }));
  }
}

std::vector<detector::Cluster> FloodFill(const std::vector<std::uint32_t>& event) {
  std::multiset<std::uint32_t> left(event.begin(), event.end());
  const auto field = [](std::uint32_t word, int shift) { return static_cast<int>(word >> shift & 255); };
  std::vector<detector::Cluster> clusters;
  while (!left.empty()) {
    std::vector<std::uint32_t> members{left.extract(left.begin()).value()};
    float charge = 0, row = 0, column = 0;
    for (std::size_t next = 0; next < members.size(); ++next) {
      const std::uint32_t word = members[next];
      const int weight = field(word, 0) + 1;
      charge += weight, row += weight * field(word, 16), column += weight * field(word, 8);
      std::erase_if(left, [&](std::uint32_t other) {
        const auto apart = [&](int shift) { return std::abs(field(word, shift) - field(other, shift)); };
        if (apart(24) > 0 || apart(16) > 1 || apart(8) > 1) return false;
        members.push_back(other);
        return true;
      });
    }
    clusters.push_back(
        {field(members[0], 24), static_cast<int>(members.size()), row / charge, column / charge});
  }
  return clusters;
}

TEST_CASE("Pixel clusters match a flood fill, with several events at once") {
  std::mt19937 random(3);
  std::vector<std::vector<std::uint32_t>> events{
      {}, {0xffffffff, 0xfffeffff, 0xffff00ff, 0xfeffffff}, {}, {}};
  // Crowded corners give winding clusters, and pixels that fire twice.
  for (int word = 0; word < 400; ++word) events[2].push_back(random() & 0x81070fff);
  for (int word = 0; word < 300; ++word) events[3].push_back(random() & 0x000f1fff);
  std::vector<std::future<std::vector<detector::Cluster>>> results;
  for (const auto& event : events) {
    results.push_back(std::async(std::launch::async, [&] { return detector::FindClusters(event, kStrict); }));
  }
  for (std::size_t event = 0; event < events.size(); ++event)
    CHECK((results[event].get() == FloodFill(events[event])));
}

}  // namespace
