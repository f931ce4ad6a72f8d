#include "benchmarks/libraries.hpp"

#include <cmath>
#include <fstream>
#include <stdexcept>

namespace benchmark {

void QuoteLibraries(Bench& bench, const std::function<double()>& magnitude) {
  std::ifstream file(bench.GetSettings().libraries);
  std::string row, provider, library;
  std::optional<double> ours;
  for (double seconds = 0, theirs = 0; file >> row >> provider >> library >> seconds >> theirs;) {
    if (row != bench.Name() || provider != bench.Provider()) continue;
    if (!ours) ours = magnitude();
    if (!(std::abs(theirs - *ours) <= 5e-3 * *ours))
      throw std::runtime_error("the result differs from that of " + library);
    bench.Add({.name = kLibraries, .variant = library, .seconds = seconds});
  }
}

}  // namespace benchmark
