// Tapes over distributed streams, against the same programs in one process.
#include <pbricks/algorithms.hpp>
#include <pbricks/gradients.hpp>

#include "tests/cluster/support.hpp"

namespace pbricks::test {
namespace {

using Field = Stream<double>;
using Shared = DistributedStream<double>;
using In = InputStream<double>;
using Out = OutputStream<double>;

constexpr auto kRelax = [](double rate, In u, Out next) {
  next.Write(u.Current() + rate * (u.Neighbor(-2, 0) - u.Neighbor(1, -1)) / (1 + u.Current() * u.Current()));
};
constexpr auto kIterate = [](In in, GatherStream<double> rows, Out out) {
  double value = in.Current() / 100;
  for (int trip = 0; trip < 1 + out.Index() % 4; ++trip)
    value = std::sin(value * rows[out.Y()] + rows[out.Index() % 3]);
  out.Write(value);
};
constexpr auto kPairs = [](GatherStream<double> all, Out out) {
  double sum = all((out.Y() + 1) % all.Height(), out.X()) / 9;
  for (int y = 0; y <= out.Y(); ++y) sum += std::sin(all(y, out.X()) * all(out.Y(), 0) / 1000);
  out.Write(sum);
};
constexpr auto kSquares = [](In in, Reduce<double> sum) { sum.Sum(in.Current() * in.Current()); };

/// One text for both kinds of stream. `wrap` makes a brick of a brick.
template <class S, class Wrap>
Field Program(S& u, const Field& rate, const Field& rows, const Wrap& wrap) {
  S next(u.GetShape());
  for (int step = 0; step < 9; ++step, std::swap(u, next)) wrap(Strict(kRelax)).Launch(rate, u, next);
  wrap(PipeBrick(Strict(kRelax), Strict(kIterate))).Launch(rate, u, rows, next);
  wrap(Strict(kPairs)).Launch(next, u);
  std::swap(u, next);
  u.CopyFrom(next);
  next.Fill(3);
  const Field diagonal(rows.GetShape(), 300.0);
  SolveTridiagonal(rows, diagonal, rows, u, 0);
  wrap(Strict(kRelax)).Launch(rate, u, u);
  Field loss(Shape{1});
  wrap(Strict(kSquares)).Launch(u, loss);
  return loss;
}

bool AreClose(std::span<const double> actual, std::span<const double> expected) {
  return std::ranges::equal(actual, expected,
                            [](double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(b) + 1e-16; });
}

}  // namespace

TEST_CASE("a tape over distributed streams gives the gradient of one process") {
  const Shape shape = GENERATE(Shape{11, 5}, Shape{3, 4});
  const std::size_t limit = GENERATE(0, 4000);
  const Field start = Sample<double>(shape), rate(Shape{1}, 0.1), rows = Sample<double>(Shape{shape[0]}, 2);
  Field local = start.Clone(), expected_loss;
  Tape single;
  const std::array expected{single.Watch(local), single.Watch(rate), single.Watch(rows)};
  single.Record([&] { expected_loss = Program(local, rate, rows, std::identity{}); });
  single.Backward(expected_loss);
  single.Forward(expected[0], start);

  Shared u = Spread(start);
  Field loss;
  Tape tape({.memory_limit = limit / kWorld.ranks});
  const auto by_u = tape.Watch(u);
  const std::array replicated{tape.Watch(rate), tape.Watch(rows)};
  tape.Record([&] {
    loss = Program(u, rate, rows, [](auto brick) { return ClusterBrick(std::move(brick)); });
    CheckRefused<GradientError>("Detach", [&] { u.Gather(); });
  });
  u.Fill(0);
  const TapeReport report = tape.Backward(loss);
  CHECK((limit == 0 ? report.replays == 0 : shape[0] == 3 || report.replays > 0));
  const Field whole = single.Gradient(expected[0]);
  const Shared gradient = tape.Gradient(by_u);
  CHECK(AreClose(gradient.ReadLocal(), OwnPart(whole, gradient)));
  CHECK(AreClose(tape.Gradient(Variable<double>(by_u)).Read(), whole.Read()));
  for (const int index : {0, 1})
    CHECK(AreClose(tape.Gradient(replicated[index]).Read(), single.Gradient(expected[index + 1]).Read()));
  tape.Forward(by_u, Spread(start));
  CHECK(AreClose(tape.Tangent(loss).Read(), single.Tangent(expected_loss).Read()));
}

TEST_CASE("a fixed point and a user's derivative work across ranks") {
  const auto loss_of = [](const Shared& source) {
    Shared u(source.GetShape()), twice(source.GetShape());
    const auto sweep = OnCluster(
        [](In now, In f, Out next) { next.Write(0.3 * (now.Neighbor(-1) + now.Neighbor(1)) + f.Current()); });
    FixedPoint(u, [&](const Shared& now, Shared& next) { sweep.Launch(now, source, next); }, 1e-13, 500);
    const auto doubling = OnCluster([](In in, Out out) { out.Write(2 * in.Current()); });
    WithDerivative(
        std::tie(u), std::tie(twice), [&] { doubling.Launch(u, twice); },
        [doubling](const Shared&, const Shared&, const Shared& dy, Shared& dx) { doubling.Launch(dy, dx); });
    Field loss(Shape{1});
    OnCluster(kSquares).Launch(twice, loss);
    return loss;
  };
  CHECK(CheckGradient(Spread(Sample<double>(Shape{13})), loss_of) < 1e-6);
}

}  // namespace pbricks::test
