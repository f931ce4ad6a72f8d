// Forward mode against differences, and reverse mode against forward mode, in the interpreter.
#include "tests/codegen/random/random.hpp"

#include <cmath>

#include "ir/analysis/usage.hpp"
#include "ir/format/text.hpp"
#include "tests/codegen/random/oracle.hpp"
#include "tests/derivatives/interpreted.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {
namespace {

bool IsWritten(const SmoothLaunch& launch, std::size_t parameter) {
  const ir::ParameterKind kind = launch.kernel.parameters[parameter].kind;
  const ir::ParameterUsage usage = ir::FindUsage(launch.kernel).parameters[parameter];
  return kind == ir::ParameterKind::kOutput || kind == ir::ParameterKind::kReduce || usage.stores ||
         usage.atomics;
}

/// Random numbers for the parameters that `has` accepts, and zeros for the others.
template <class Has>
State Noise(const SmoothLaunch& launch, Random& random, const Has& has) {
  State noise = launch.state;
  for (std::size_t parameter = 0; parameter < noise.size(); ++parameter) {
    const bool is_wanted = has(parameter);
    for (double& value : noise[parameter])
      value = is_wanted ? static_cast<double>(random.Between(-1000, 1000)) / 1000 : 0;
  }
  return noise;
}

double Dot(const State& left, const State& right) {
  double sum = 0;
  for (std::size_t parameter = 0; parameter < left.size(); ++parameter) {
    for (std::size_t i = 0; i < left[parameter].size(); ++i) sum += left[parameter][i] * right[parameter][i];
  }
  return sum;
}

State Moved(State state, const State& direction, double step) {
  for (std::size_t parameter = 0; parameter < state.size(); ++parameter) {
    for (std::size_t i = 0; i < state[parameter].size(); ++i)
      state[parameter][i] += step * direction[parameter][i];
  }
  return state;
}

}  // namespace

TEST_CASE("random kernels have the derivatives that differences give") {
  constexpr double kStep = 1e-7;
  for (const std::uint64_t seed : Seeds(150)) {
    const SmoothLaunch launch = GenerateSmoothLaunch(seed);
    INFO("seed " << seed << '\n' << ir::Print(launch.kernel));
    Random random(seed);
    const State direction =
        Noise(launch, random, [&](std::size_t parameter) { return launch.is_active[parameter]; });
    const State weights =
        Noise(launch, random, [&](std::size_t parameter) { return IsWritten(launch, parameter); });
    const auto loss_at = [&](double step) {
      return Dot(weights, Interpreted(launch, Moved(launch.state, direction, step)));
    };
    const auto slope = [&](double step) { return (loss_at(step) - loss_at(-step)) / (2 * step); };
    double difference = slope(kStep);
    // No kernel is so steep, so the step has crossed a jump, such as that of a conversion to an integer.
    if (std::abs(difference) > 1e4) difference = slope(kStep / 100);

    ad::Question question = QuestionAbout(launch);
    const double forward = Dot(weights, Interpreted(launch, ad::Tangent(launch.kernel, question), direction));
    CHECK(std::abs(forward - difference) <= 1e-5 * (1 + std::abs(difference)));

    for (const bool has_shapes : {false, true}) {
      if (has_shapes) question.shapes = launch.facts.shapes;
      question.may_fold = random.Percent(70);
      question.shortest_part = random.Pick<std::int64_t>({1, 1, 2, ad::kShortestPart});
      question.may_reorder = random.Percent(20);
      for (ad::Role& role : question.roles) role.is_fresh = random.Percent(50);
      const ad::Derivative adjoint = ad::Adjoint(launch.kernel, question);
      const double reverse = Dot(direction, Interpreted(launch, adjoint, weights));
      CAPTURE(has_shapes, forward, reverse);
      CHECK(std::abs(reverse - forward) <= 1e-11 * (1 + std::abs(forward)));
    }
  }
}

}  // namespace pbricks::test
