#pragma once

#include "tests/codegen/random/trial.hpp"

namespace pbricks::test {

inline constexpr std::uint64_t kLoopKinds = 26;

/// A kernel of a kind whose loops a team can share: lines of a matrix, products, sparse rows and the like, at
/// random sizes and types. Consecutive seeds go through the kinds.
Trial GenerateLoopTrial(std::uint64_t seed);

}  // namespace pbricks::test
