#pragma once

#include <algorithm>
#include <array>
#include <limits>

namespace pbricks::runtime {

/// Times a challenging schedule against the best so far. They take turns, so that both meet the same clock
/// speeds and the same load. A turn is two launches, since the first finds the caches as the other left them.
class Duel {
 public:
  /// Whose launch is next.
  bool IsChallengersTurn() const { return (runs_[kIncumbent] + runs_[kChallenger]) / kTurn % 2 == 0; }

  void Record(bool challenger, double seconds_an_element) {
    ++runs_[challenger ? kChallenger : kIncumbent];
    double& pace = paces_[challenger ? kChallenger : kIncumbent];
    pace = std::min(pace, seconds_an_element);
  }

  /// One turn each settles a wide gap.
  bool IsOver() const {
    const int runs = std::min(runs_[kIncumbent], runs_[kChallenger]);
    return runs >= 2 * kTurn || (runs >= kTurn && std::max(Ratio(), 1 / Ratio()) > kWideGap);
  }
  bool ChallengerWins() const { return Ratio() < kMargin; }

  /// The challenger's least time over the incumbent's.
  double Ratio() const { return paces_[kChallenger] / paces_[kIncumbent]; }
  double ChallengersPace() const { return paces_[kChallenger]; }

 private:
  static constexpr int kIncumbent = 0;
  static constexpr int kChallenger = 1;
  static constexpr int kTurn = 2;
  static constexpr double kWideGap = 1.5;
  /// A smaller gain may be noise.
  static constexpr double kMargin = 0.97;

  std::array<int, 2> runs_{};
  std::array<double, 2> paces_{std::numeric_limits<double>::max(), std::numeric_limits<double>::max()};
};

}  // namespace pbricks::runtime
