// Times several ways of doing one thing, interleaved.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace benchmark {

struct Contender {
  std::string name, variant;
  /// Does the work once, and says how many kernels it had to compile.
  std::function<int()> run;
  bool is_brick = false;  ///< Otherwise a peer's module, which compiles nothing.
  double seconds = std::numeric_limits<double>::infinity();  ///< Its best time.
};

double Seconds(const std::function<void()>& action);

/// Runs it until it has stopped compiling, and sets a first time.
void WarmUp(Contender& contender);

/// Gives each contender several turns, which together take about `budget` seconds, and keeps its best time.
void Race(std::vector<Contender>& contenders, double budget);

}  // namespace benchmark
