#pragma once

#include "ir/derivatives/derivative.hpp"
#include "tests/derivatives/smooth_kernels.hpp"

namespace pbricks::test {

/// What a launch leaves of `state`.
State Interpreted(const SmoothLaunch& launch, State state);

/// The wanted derivatives of a launch, as its passes make them from the given ones.
State Interpreted(const SmoothLaunch& launch, const ad::Derivative& derivative, State given);

/// Every number of each active parameter is active.
ad::Question QuestionAbout(const SmoothLaunch& launch);

}  // namespace pbricks::test
