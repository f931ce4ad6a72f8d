#include "tests/codegen/comparison.hpp"

#include "codegen/compile.hpp"
#include "tests/codegen/random/random.hpp"
#include "tests/codegen/random/require.hpp"

namespace pbricks::test {

using Knowledge = Variation::Knowledge;

Variation RandomVariation(std::uint64_t seed, const codegen::Target& target) {
  Random random(~seed);
  return {.target = target,
          .knowledge = random.Pick({Knowledge::kNothing, Knowledge::kSmall, Knowledge::kShapes,
                                    Knowledge::kShapes, Knowledge::kValues, Knowledge::kValues}),
          .check_bounds = random.Percent(75),
          .aligned = random.Percent(70),
          .as_if_large = random.Percent(80),
          .cuts = random.Percent(50) ? random.Next() : 0};
}

std::string Describe(const Variation& variation) {
  constexpr std::array kKnowledge = {"nothing", "that it is small", "shapes", "shapes and values"};
  return "on '" + variation.target.architecture + "' with lanes " + std::to_string(variation.target.lanes) +
         ", knowing " + kKnowledge.at(static_cast<std::size_t>(variation.knowledge)) +
         (variation.check_bounds ? "" : ", unchecked") + (variation.aligned ? "" : ", unaligned") +
         (variation.as_if_large ? ", as if large" : "") + (variation.cuts != 0 ? ", in boxes" : "");
}

codegen::Program LowerTrial(const Trial& trial, const Variation& variation, bool faults) {
  codegen::Request request{
      .facts = variation.knowledge == Knowledge::kValues ? WithHostValues(trial) : trial.facts,
      .check_bounds = variation.check_bounds || faults,
      .aliased = trial.alias >= 0,
      .aligned = variation.aligned,
      .schedule = variation.schedule};
  request.facts.size_bits = variation.knowledge == Knowledge::kNothing ? 63 : 27;
  std::erase_if(request.facts.shapes, [&](const auto& entry) {
    const auto kind =
        entry.first == ir::kDomain ? ir::ParameterKind::kItem : trial.kernel.parameters[entry.first].kind;
    return variation.knowledge < Knowledge::kShapes && kind != ir::ParameterKind::kGroupItem &&
           kind != ir::ParameterKind::kGroupArray;
  });
  codegen::Target target = variation.target;
  if (variation.as_if_large) {
    target.compute_units = 0;
    target.cache_bytes = 0;
  }
  codegen::Program program = Lower(trial.kernel, target, request);
  program.target.compute_units = variation.as_if_large ? 1 : target.compute_units;
  return program;
}

void RequireAgreement(const Trial& trial, const Variation& variation, Machine& machine) {
  INFO(Describe(variation));
  RequireFlawless(trial, [&](const Trial& candidate, const Result& expected) -> std::string {
    const bool faults = expected.outcome.fault.has_value();
    const codegen::Program first = LowerTrial(candidate, variation, faults);
    for (const codegen::Schedule& schedule : first.proposals) {
      Variation forced = variation;
      forced.schedule = codegen::ParseSchedule(Print(schedule));
      const codegen::Program program =
          schedule == first.schedule ? first : LowerTrial(candidate, forced, faults);
      const std::string flaw =
          Difference(candidate, expected, RunCompiled(candidate, program, variation, machine));
      if (!flaw.empty()) return "with the schedule '" + Print(schedule) + "', " + flaw;
    }
    return "";
  });
}

}  // namespace pbricks::test
