// The derivatives of random kernels as a tape launches them, against the interpreter.
#include "tests/support/provider.hpp"

#include <cmath>
#include <cstring>

#include "ir/format/text.hpp"
#include "runtime/graph/bind.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/tape/passes.hpp"
#include "tests/codegen/random/oracle.hpp"
#include "tests/derivatives/interpreted.hpp"

namespace pbricks::test {
namespace {

namespace tape = runtime::tape;

tape::Data Stored(const Reals& reals) {
  if (reals.empty()) return {};
  const tape::Data data = tape::Data::Make({std::ssize(reals) * 8});
  runtime::Counters ignored;
  data.storage->MarkWritten(nullptr, data.storage->All());
  std::memcpy(data.storage->Fetch({}, ignored), reals.data(), reals.size() * 8);
  return data;
}

runtime::Stage StageOf(const SmoothLaunch& launch) {
  std::vector<runtime::Operand> operands;
  for (const auto [kind, size] : launch.kernel.parameters) {
    const int parameter = static_cast<int>(operands.size());
    operands.push_back(
        kind == ir::ParameterKind::kConstant
            ? runtime::MakeConstant(std::as_bytes(std::span(launch.state[parameter])))
            : runtime::MakeOperand("random", kind, size, 8, launch.facts.shapes.at(parameter)));
  }
  return MakeStage(MakeJob(runtime::CachedKernel::Of(ir::Store(launch.kernel)), {.allow_fallback = false},
                           launch.facts.shapes.at(ir::kDomain), std::move(operands)),
                   runtime::Selection::Current());
}

State OnProvider(const SmoothLaunch& launch, bool is_reverse, const State& given) {
  tape::Casts casts;
  for (const ad::Role& role : QuestionAbout(launch).roles) {
    const std::int64_t size = launch.kernel.parameters[casts.size()].element_size;
    casts.push_back(
        {.active = role.active.empty() ? nullptr : &tape::Layout::Of(size, role.active), .is_seeded = true});
  }
  const runtime::Stage stage = StageOf(launch);
  const tape::Derived& derived = Derive(stage.job, is_reverse, casts);
  State wanted = given;
  std::vector<tape::PassData> data;
  for (std::size_t parameter = 0; parameter < given.size(); ++parameter) {
    if (derived.plan.efforts[parameter] != ad::Effort::kContinues) std::ranges::fill(wanted[parameter], 0);
    data.push_back({Stored(launch.state[parameter]), Stored(given[parameter]), Stored(wanted[parameter])});
  }
  tape::Workshop workshop;
  RunPasses(stage, derived, data, workshop);
  workshop.Finish();
  for (std::size_t parameter = 0; parameter < given.size(); ++parameter) {
    if (const tape::Data& result = data[parameter].wanted)
      std::memcpy(wanted[parameter].data(), tape::Workshop::Read(result), wanted[parameter].size() * 8);
  }
  return wanted;
}

}  // namespace

TEST_CASE("compiled derivatives of random kernels agree with the interpreter") {
  for (const std::uint64_t seed : Seeds(5)) {
    const SmoothLaunch launch = GenerateSmoothLaunch(seed);
    INFO("seed " << seed << '\n' << ir::Print(launch.kernel));
    for (const bool is_reverse : {false, true}) {
      const ad::Derivative derivative =
          (is_reverse ? ad::Adjoint : ad::Tangent)(launch.kernel, QuestionAbout(launch));
      const State expected = Interpreted(launch, derivative, launch.state);
      const State actual = OnProvider(launch, is_reverse, launch.state);
      for (std::size_t parameter = 0; parameter < actual.size(); ++parameter) {
        CAPTURE(is_reverse, parameter, actual[parameter], expected[parameter]);
        CHECK(std::ranges::equal(actual[parameter], expected[parameter], [](double a, double b) {
          return std::abs(a - b) <= 1e-9 * (1 + std::abs(b));
        }));
      }
    }
  }
}

}  // namespace pbricks::test
