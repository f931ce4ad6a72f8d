// Finds straight lines: each edge pixel votes for the lines through it that run along its edge.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <pbricks/algorithms.hpp>
#include <vector>

namespace lines {

namespace pb = pbricks;

struct Vector {
  float x, y;
};

/// The pixels with x cos(degrees) + y sin(degrees) = distance.
struct Line {
  int votes, degrees, distance;
};

inline Vector Normal(int degrees) {
  const double angle = degrees * std::numbers::pi / 180;
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

inline constexpr auto kSobel = [](pb::InputStream<std::uint8_t> in, pb::OutputStream<Vector> gradient) {
  const auto across = [&](int dy) { return in.Neighbor(dy, 1) - in.Neighbor(dy, -1); };
  const auto down = [&](int dx) { return in.Neighbor(1, dx) - in.Neighbor(-1, dx); };
  gradient.Write(
      {1.0f * (across(-1) + 2 * across(0) + across(1)), 1.0f * (down(-1) + 2 * down(0) + down(1))});
};

/// `votes` has a row for each degree, with distance zero in the middle.
inline constexpr auto kVote = [](pb::InputStream<Vector> gradient, pb::GatherStream<Vector> normals,
                                 pb::ScatterStream<int> votes) {
  const auto [dx, dy] = gradient.Current();
  const float strength = dx * dx + dy * dy;
  if (strength < 100 * 100) return;
  for (int degrees = 0; degrees < votes.Height(); ++degrees) {
    const Vector normal = normals[degrees];
    const float along = dx * normal.x + dy * normal.y;
    if (along * along < 0.95f * strength) continue;
    const int distance = static_cast<int>(std::round(gradient.X() * normal.x + gradient.Y() * normal.y));
    votes.AtomicAdd(degrees * votes.Width() + votes.Width() / 2 + distance, 1);
  }
};

/// Keeps the votes of a line that beats all that are nearly the same.
inline constexpr auto kPeak = [](pb::GatherStream<int> votes, pb::OutputStream<Line> line) {
  const int middle = votes.Width() / 2, own = votes[line.Index()];
  bool is_peak = own > 0;
  for (int dy = -4; dy <= 4 && is_peak; ++dy) {
    for (int dx = -8; dx <= 8; ++dx) {
      // Half a turn further comes the same line, with the opposite distance.
      const int y = (line.Y() + dy + 180) % 180,
                x = y == line.Y() + dy ? line.X() + dx : 2 * middle - line.X() - dx;
      const int other = votes(y, std::clamp(x, 0, 2 * middle));
      if (other > own || (other == own && y * votes.Width() + x < line.Index())) is_peak = false;
    }
  }
  line.Write({is_peak ? own : 0, line.Y(), line.X() - middle});
};

/// The gradients go straight from one kernel to the other.
inline pb::Stream<int> Vote(const pb::Stream<std::uint8_t>& image, const pb::Options& options = {}) {
  std::vector<Vector> normals;
  for (int degrees = 0; degrees < 180; ++degrees) normals.push_back(Normal(degrees));
  const int reach = 1 + static_cast<int>(std::hypot(image.GetShape()[0], image.GetShape()[1]));
  pb::Stream<int> votes(pb::Shape{180, 2 * reach + 1});
  pb::PipeBrick(pb::GpuBrick(kSobel, options), pb::GpuBrick(kVote, options))
      .GetResults(image, normals, votes);
  return votes;
}

/// The lines with the most votes come first.
inline std::vector<Line> Strongest(const pb::Stream<int>& votes, int count, const pb::Options& options = {}) {
  pb::Stream<Line> found(votes.GetShape());
  pb::GpuBrick(kPeak, options).GetResults(votes, found);
  pb::CopyIf(found, found, [](const Line& line) { return line.votes > 0; }, options);
  pb::Sort(found, [](const Line& a, const Line& b) { return a.votes > b.votes; }, options);
  return {found.begin(), found.begin() + std::min<std::int64_t>(count, found.Size())};
}

}  // namespace lines
