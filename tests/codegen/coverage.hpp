#pragma once

#include <set>
#include <string>
#include <vector>

#include "tests/codegen/comparison.hpp"

namespace pbricks::test {

struct Case {
  Trial trial;
  Variation variation;
};

/// A few random kernels that between them do all that many would.
struct Coverage {
  std::vector<Case> cases;
  /// The passes that change some case, the words of their schedules, "groups" and "faults".
  std::set<std::string> features;
};

/// Goes through some loop trials and `seeds` others, and keeps each kernel that adds a feature. It only
/// lowers them.
Coverage ChooseCases(const codegen::Target& target, std::uint64_t seeds, std::int64_t steps);

/// A case of GenerateLoopTrial, mostly with its shapes known.
Case LoopCase(std::uint64_t seed, const codegen::Target& target);

}  // namespace pbricks::test
