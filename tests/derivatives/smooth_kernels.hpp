#pragma once

#include <cstdint>
#include <vector>

#include "ir/derivatives/derivative.hpp"

namespace pbricks::test {

namespace ad = ir::derivatives;

using Reals = std::vector<double>;
/// By parameter: the doubles of its data, or of its reduction's target.
using State = std::vector<Reals>;

/// A kernel whose results are piecewise smooth in all its data, with a launch.
struct SmoothLaunch {
  ir::Kernel kernel;
  ir::Facts facts;
  State state;
  std::vector<bool> is_active;  ///< By parameter.
};

SmoothLaunch GenerateSmoothLaunch(std::uint64_t seed);

}  // namespace pbricks::test
