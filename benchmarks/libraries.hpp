#pragma once

#include <functional>

#include "benchmarks/bench.hpp"

namespace benchmark {

/// Adds the row's times from peers/libraries.py as peers. Each library's result must have the mean absolute
/// value that `magnitude` gives for ours.
void QuoteLibraries(Bench& bench, const std::function<double()>& magnitude);

}  // namespace benchmark
