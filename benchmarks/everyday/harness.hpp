#pragma once

#include <vector>

#include "benchmarks/bench.hpp"
#include "benchmarks/everyday/setup.hpp"

namespace everyday {

/// Times the first case beside the peers' builds of it, and compares the results. A sweep repeats it at other
/// sizes and shapes, and also runs the remaining cases, which are its variants.
void Measure(benchmark::Bench& bench, const std::vector<Case>& cases);

}  // namespace everyday
