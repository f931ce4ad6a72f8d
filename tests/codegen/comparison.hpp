#pragma once

#include <string>

#include "codegen/pipeline.hpp"
#include "tests/codegen/machine.hpp"
#include "tests/codegen/random/trial.hpp"

namespace pbricks::test {

/// One of the ways to compile and launch a trial, which must all give the same result.
struct Variation {
  enum class Knowledge : std::uint8_t { kNothing, kSmall, kShapes, kValues };

  codegen::Target target;
  Knowledge knowledge = Knowledge::kShapes;
  bool check_bounds = true;  ///< Ignored for a trial that faults.
  bool aligned = true;
  /// Plans for a device so small that any domain fills its units and overflows its cache.
  bool as_if_large = false;
  /// Without one, the first that is proposed.
  std::optional<codegen::Schedule> schedule;
  /// Unless 0, it seeds the cutting of the domain into boxes.
  std::uint64_t cuts = 0;
  bool fused = false;
  /// Unless 0, it seeds a few GPU schedules that no rule proposes, to try as well where they suit.
  std::uint64_t strays = 0;
};

Variation RandomVariation(std::uint64_t seed, const codegen::Target& target);
std::string Describe(const Variation& variation);
codegen::Program LowerTrial(const Trial& trial, const Variation& variation, bool faults,
                            const codegen::PassWatcher& watcher = {});

Result RunCompiled(const Trial& trial, const codegen::Program& program, const Variation& variation,
                   Machine& machine);

/// Fails the test, showing a minimised kernel, unless every proposed schedule agrees with the interpreter.
void RequireAgreement(const Trial& trial, const Variation& variation, Machine& machine);

}  // namespace pbricks::test
