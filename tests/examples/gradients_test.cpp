// The examples under a tape.
#include <cmath>

#include "examples/heat.hpp"
#include "examples/wave.hpp"
#include "tests/support/provider.hpp"

namespace pb = pbricks;

namespace {

const pb::Options kStrict{.allow_fallback = false};

double Distance(const pb::Stream<float>& one, const pb::Stream<float>& other) {
  double distance = 0;
  for (std::size_t i = 0; i < one.Read().size(); ++i)
    distance = std::hypot(distance, one.Read()[i] - other.Read()[i]);
  return distance;
}

}  // namespace

TEST_CASE("the heat example's steps have the gradient of their symmetric matrix") {
  constexpr int kSide = 7, kSteps = 3;
  constexpr double kTime = 0.01;
  pb::Stream<double> u = heat::Solve(kSide, 1, kTime, kStrict), seed(u.GetShape());
  for (int i = 0; double& weight : seed.Edit()) weight = std::sin(++i);
  pb::Tape tape;
  const pb::Variable<double> by_start = tape.Watch(u);
  tape.Record([&] { heat::Advance(u, kSteps, kTime, kStrict); });
  tape.Backward(u, seed);
  heat::Advance(seed, kSteps, kTime, kStrict);
  CHECK(std::ranges::equal(tape.Gradient(by_start), seed,
                           [](double a, double b) { return std::abs(a - b) < 1e-13; }));
}

TEST_CASE("the wave example moves towards the true speeds") {
  constexpr int kSide = 20;
  pb::Stream<float> truth(pb::Shape{kSide, kSide});
  const pb::Stream<float> plain(truth.GetShape(), wave::kPlainSpeed);
  pb::GpuBrick(wave::kTrueSpeed, kStrict).GetResults(truth);
  const pb::Stream<float> recordings = wave::Recordings(truth, kStrict);
  CHECK(pb::CheckGradient(plain, [&](const pb::Stream<float>& speed) {
          return wave::Misfit(speed, recordings, kStrict);
        }) < 1e-2);
  const pb::Stream<float> found = wave::Recover(recordings, kSide, 12, kStrict, [](int, double) {});
  CHECK(Distance(found, truth) < 0.7 * Distance(plain, truth));
}
