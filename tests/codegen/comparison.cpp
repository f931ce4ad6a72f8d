#include "tests/codegen/comparison.hpp"

#include "codegen/compile.hpp"
#include "ir/passes/contraction.hpp"
#include "tests/codegen/random/random.hpp"
#include "tests/codegen/random/require.hpp"

namespace pbricks::test {

namespace {

using Knowledge = Variation::Knowledge;

codegen::Schedule StraySchedule(Random& random, const ir::Extents& domain, bool flat) {
  codegen::Schedule schedule{.workers = random.Pick({32, 64, 128}), .team = {1, 1, 1}};
  const int axes = flat ? 1 : domain.rank;
  if (random.Percent(10))
    return {.workers = schedule.workers, .team = {schedule.workers, 1, 1}, .coalesced = true};
  for (int axis = 0; axis < axes; ++axis)
    schedule.team[axis] = axis == 0 ? random.Pick({1, 4, 8, 32}) : random.Pick({1, 2, 4});
  if (random.Percent(75)) schedule.chunk = random.Pick({1, 4, 16, 64, 512});
  schedule.guarded = random.Percent(50);
  schedule.abreast = random.Percent(50);
  if (schedule.chunk > 0 && random.Percent(60)) return schedule;
  for (int axis = 0; axis < axes; ++axis) schedule.tile[axis] = random.Pick({1, 2, 4});
  schedule.shifted = random.Percent(80);
  return schedule;
}

codegen::Schedule StrayCpuSchedule(Random& random, const codegen::Schedule& proposed) {
  codegen::Schedule schedule{.workers = random.Pick({2, 4, 8, 16}), .halo = proposed.halo};
  schedule.guarded = random.Percent(70);
  schedule.masked = random.Percent(25);
  schedule.copying = random.Percent(70);
  schedule.run = random.Pick({0, 16, 64});
  if (random.Percent(60)) {
    schedule.retreating = true;
    return schedule;
  }
  schedule.tile[random.Pick({0, 1, 1, 2})] = random.Pick({2, 3});
  if (schedule.tile[0] == 1) schedule.block = {schedule.workers, 16, 16};
  return schedule;
}

/// The first way in which the code for one of the proposed or stray schedules is wrong, or nothing.
std::string FindFlaw(const Trial& trial, const Result& expected, Variation variation, Machine& machine) {
  const bool faults = expected.outcome.fault.has_value();
  const codegen::Program first = LowerTrial(trial, variation, faults);
  std::vector<codegen::Schedule> schedules = first.proposals;
  Random random(variation.strays);
  for (int stray = 0; stray < 2 && variation.strays != 0; ++stray)
    schedules.push_back(
        variation.target.isa == codegen::Isa::kCpu
            ? StrayCpuSchedule(random, first.schedule)
            : StraySchedule(random, first.workload.folded.value_or(trial.Domain()), first.workload.flat));
  for (std::size_t i = 0; i < schedules.size(); ++i) {
    variation.schedule = codegen::ParseSchedule(Print(schedules[i]));
    std::string flaw;
    try {
      flaw = Difference(
          trial, expected,
          RunCompiled(trial, i == 0 ? first : LowerTrial(trial, variation, faults), variation, machine));
    } catch (const codegen::InvalidSchedule& error) {
      if (i < first.proposals.size()) flaw = error.what();
    } catch (const std::exception& error) {
      flaw = std::string("it threw: ") + error.what();
    }
    if (!flaw.empty()) return "with the schedule '" + Print(schedules[i]) + "', " + flaw;
  }
  return "";
}

}  // namespace

Variation RandomVariation(std::uint64_t seed, const codegen::Target& target) {
  Random random(~seed);
  return {.target = target,
          .knowledge = random.Pick({Knowledge::kNothing, Knowledge::kSmall, Knowledge::kShapes,
                                    Knowledge::kShapes, Knowledge::kValues, Knowledge::kValues}),
          .check_bounds = random.Percent(75),
          .aligned = random.Percent(70),
          .as_if_large = random.Percent(80),
          .cuts = random.Percent(50) ? random.Next() : 0,
          .fused = random.Percent(30),
          .strays = random.Next()};
}

std::string Describe(const Variation& variation) {
  constexpr std::array kKnowledge = {"nothing", "that it is small", "shapes", "shapes and values"};
  return "on '" + variation.target.architecture + "' with lanes " + std::to_string(variation.target.lanes) +
         ", knowing " + kKnowledge.at(static_cast<std::size_t>(variation.knowledge)) +
         (variation.check_bounds ? "" : ", unchecked") + (variation.aligned ? "" : ", unaligned") +
         (variation.as_if_large ? ", as if large" : "") + (variation.cuts != 0 ? ", in boxes" : "") +
         (variation.fused ? ", fused" : "");
}

codegen::Program LowerTrial(const Trial& trial, const Variation& variation, bool faults,
                            const codegen::PassWatcher& watcher) {
  codegen::Request request{
      .facts = variation.knowledge == Knowledge::kValues ? WithHostValues(trial) : trial.facts,
      .math = variation.fused ? codegen::MathMode::kFused : codegen::MathMode::kExact,
      .check_bounds = variation.check_bounds || faults,
      .aliased = trial.alias >= 0,
      .aligned = variation.aligned,
      .schedule = variation.schedule};
  request.facts.size_bits = variation.knowledge == Knowledge::kNothing ? 63 : 27;
  request.facts.broad = request.facts.deep = variation.as_if_large;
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
  codegen::Program program = Lower(trial.kernel, target, request, watcher);
  program.target.compute_units = variation.as_if_large ? 1 : target.compute_units;
  return program;
}

void RequireAgreement(const Trial& trial, const Variation& variation, Machine& machine) {
  INFO(Describe(variation));
  RequireFlawless(trial, [&](const Trial& candidate, const Result& expected) {
    if (!variation.fused || !HasFma(variation.target))
      return FindFlaw(candidate, expected, variation, machine);
    Trial fused = candidate;
    ir::FuseMultiplyAdds(fused.kernel);
    return FindFlaw(candidate, Interpreted(fused), variation, machine);
  });
}

}  // namespace pbricks::test
