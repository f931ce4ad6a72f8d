// Times several ways of doing one thing, interleaved.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace benchmark {

struct Contender {
  std::string name, variant;
  /// Does the work once, and says how many kernels it had to compile. Null if it was timed elsewhere.
  std::function<int()> run;
  bool is_brick = false;  ///< Otherwise a peer's module, which compiles nothing.
  double seconds = std::numeric_limits<double>::infinity();  ///< Its best time.
};

double Seconds(const std::function<void()>& action);

/// Sets a first time. A brick runs for `seconds`, not counting the runs that compile, so that it is tuned as
/// far as it would be in a user's program.
void WarmUp(Contender& contender, double seconds);

/// Gives each contender several turns, which together take about `budget` seconds, and keeps its best time.
void Race(std::vector<Contender>& contenders, double budget);

}  // namespace benchmark
