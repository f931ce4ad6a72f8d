#include "tests/codegen/coverage.hpp"

#include <algorithm>
#include <sstream>

#include "ir/definitions.hpp"
#include "tests/codegen/random/loops.hpp"
#include "tests/codegen/random/oracle.hpp"

namespace pbricks::test {
namespace {

/// Kernels with groups or private arrays are looked for among this many times more seeds.
constexpr std::uint64_t kRarity = 6;

std::set<std::string> FeaturesOf(const Case& subject) {
  std::set<std::string> features;
  const auto note = [&](std::string_view pass) { features.emplace(pass); };
  Variation variation = subject.variation;
  for (const codegen::Schedule& schedule : LowerTrial(subject.trial, variation, false).proposals) {
    variation.schedule = schedule;
    LowerTrial(subject.trial, variation, false, note);
    std::istringstream words(Print(schedule));
    for (std::string word; words >> word;) note(word.substr(0, word.find('=')));
  }
  if (subject.trial.HasGroups()) note("groups");
  return features;
}

}  // namespace

Case LoopCase(std::uint64_t seed, const codegen::Target& target) {
  Case subject{GenerateLoopTrial(seed), RandomVariation(seed, target)};
  if ((seed + seed / kLoopKinds) % 4 != 3) subject.variation.knowledge = Variation::Knowledge::kShapes;
  return subject;
}

Coverage ChooseCases(const codegen::Target& target, std::uint64_t seeds, std::int64_t steps) {
  Coverage coverage;
  const auto consider = [&](Case subject) {
    const std::size_t known = coverage.features.size();
    const std::set<std::string> features = FeaturesOf(subject);
    if (std::ranges::includes(coverage.features, features)) return;
    // A fault would hide what the passes did to the results.
    coverage.features.merge(Interpreted(subject.trial).outcome.fault ? std::set<std::string>{"faults"}
                                                                     : std::set(features));
    if (coverage.features.size() > known) coverage.cases.push_back(std::move(subject));
  };
  for (std::uint64_t seed = 0; seed < 2 * kLoopKinds; ++seed) consider(LoopCase(seed, target));
  for (std::uint64_t seed = 0; seed < kRarity * seeds; ++seed) {
    Trial trial = GenerateTrial(seed, steps);
    const bool is_rare = trial.HasGroups() || std::ranges::any_of(trial.kernel.objects, ir::IsPrivate);
    if (seed < seeds || is_rare) consider({std::move(trial), RandomVariation(seed, target)});
  }
  return coverage;
}

}  // namespace pbricks::test
