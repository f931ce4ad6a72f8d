// What a program may do between its launches.
#include <pbricks/algorithms.hpp>

#include "tests/gradients/support.hpp"

namespace pbricks::test {
namespace {

constexpr auto kMultiply = [](In by, Out out) { out.Write(out.Current() * by.Current()); };
constexpr auto kBend = [](In in, Out out) { out.Write(std::sin(in.Neighbor(1)) + in.Current()); };

/// Everything that a tape must keep apart: swaps, updates in place, copies, edits, ranges and captures.
Field Juggle(Field& u) {
  std::vector<double> range(u.Size(), 0.9);
  Field edited(u.GetShape());
  double angle = 0;
  const auto turn = Strict([&angle](In by, Out out) {
    if (out.X() % 2 == 0) out.Write(std::cos(angle + out.Current()) * by.Current());
  });
  for (int round = 0; round < 6; ++round, angle += 0.3) {
    const Field before = u.Clone();
    Relax(u, 3);
    turn.Launch(before, u);
    range[round] += 0.1 * (round % 2);
    Strict(kMultiply).GetResults(range, u);
    std::ranges::fill(edited.Edit(), 1 + 0.01 * round);
    if (round == 2) edited.Fill(1.1);
    Strict(kMultiply).Launch(edited, u);
    Strict(kBend).Launch(u, u);
  }
  return u.Clone();
}

/// Halves each number, on the host. A true derivative has the factor 0.5.
Field Halved(const Field& x, double factor) {
  Field y;
  WithDerivative(
      std::tie(x), std::tie(y),
      [&] {
        y = Field(x.GetShape());
        std::ranges::transform(x, y.Edit().begin(), [](double value) { return value / 2; });
      },
      [factor](const Field&, const Field&, const Field& dy, Field& dx) {
        std::ranges::transform(dy, dx.Edit().begin(), [factor](double value) { return factor * value; });
      });
  return y;
}

Field SumOfSquares(const Field& x) {
  Field sum = Scalar(0);
  Strict([](In in, Total total) { total.Sum(in.Current() * in.Current()); }).Launch(x, sum);
  return sum;
}

/// Its ends keep their starting values.
int Settle(Field& u, const Field& source, double tolerance, int most) {
  const auto sweep = Strict([](In now, In f, Out next) {
    if (next.X() > 0 && next.X() + 1 < next.Width())
      next.Write(0.45 * (now.Neighbor(-1) + now.Neighbor(1)) + 0.05 * std::sin(f.Current() + now.Current()));
  });
  return FixedPoint(
      u, [&](const Field& now, Field& next) { sweep.Launch(now, source, next); }, tolerance, most);
}

}  // namespace

TEST_CASE("a tape follows values, whichever streams hold them") {
  CheckDerivatives(Noise(Shape{19}), Juggle);
}

TEST_CASE("what happens after a recording does not reach it") {
  const Field start = Noise(Shape{19});
  Field factor = Noise(Shape{19}, 2);
  const Program program = [&](Field& u) {
    Strict(kMultiply).Launch(factor, u);
    return Relaxing(2)(u);
  };
  const std::vector<double> expected = Taped(start, program).Gradient();
  Taped first(start, program);
  Taped second(start, program);
  const std::vector<double> result = first.x.ToVector();
  CHECK(first.Gradient() == expected);
  CHECK(first.x.ToVector() == result);
  Strict(kBend).Launch(start, factor);
  first.x.Edit()[3] = 7;
  first.output.Fill(0);
  second.x = Field();
  factor = Field();
  CHECK(first.Gradient() == expected);
  CHECK(second.Gradient() == expected);
}

TEST_CASE("a variable may be unused, empty or watched twice") {
  Field x = Noise(Shape{5}), unused = Noise(Shape{2, 2}), empty, loss;
  Tape tape;
  const std::array variables{tape.Watch(x), tape.Watch(x), tape.Watch(unused), tape.Watch(empty)};
  x.Fill(3);
  tape.Record([&] {
    Strict(kBend).Launch(empty, empty);
    loss = SumOfSquares(x);
  });
  tape.Backward(loss);
  CHECK(tape.Gradient(variables[0]).ToVector() == std::vector(5, 6.0));
  CHECK(tape.Gradient(variables[1]).ToVector() == std::vector(5, 6.0));
  CHECK(tape.Gradient(variables[2]).ToVector() == std::vector(4, 0.0));
  CHECK(tape.Gradient(variables[2]).GetShape() == Shape{2, 2});
  CHECK(tape.Gradient(variables[3]).Size() == 0);
}

TEST_CASE("any limit that is not refused gives the same bits") {
  const Field start = Noise(Shape{19});
  Taped roomy(start, Juggle);
  const std::vector<double> expected = roomy.Gradient();
  CHECK(roomy.report.replays == 0);
  roomy.tape.Forward(roomy.variable, start);
  const std::vector<double> tangent = roomy.tape.Tangent(roomy.output).ToVector();

  const std::string message =
      Thrown<ProviderError>([&] { Taped(start, Juggle, {.memory_limit = 1}).Gradient(); }).what();
  const std::size_t least = std::stoul(message.substr(message.find("at least ") + 9));
  CheckThrows<ProviderError>(std::to_string(least),
                             [&] { Taped(start, Juggle, {.memory_limit = least - 1}).Gradient(); });
  for (const std::size_t limit : {least, least + 160, least + 500, 2 * least}) {
    CAPTURE(limit);
    Taped tight(start, Juggle, {.memory_limit = limit});
    CHECK(tight.Gradient() == expected);
    CHECK(tight.report.replays > 0);
    tight.tape.Forward(tight.variable, start);
    CHECK(tight.tape.Tangent(tight.output).ToVector() == tangent);
    CHECK(tight.Gradient() == expected);
    CHECK(std::cmp_less_equal(tight.report.peak_bytes, limit));
  }
}

TEST_CASE("replays follow the binomial schedule") {
  // The start and the two states that a step works on leave 9 checkpoints. With 10 states in all, no step of
  // 1001 runs more than 4 times, and 4 * 1001 - (14 choose 11) runs are the fewest.
  constexpr std::int64_t kState = 16 * sizeof(double);
  Taped taped(Noise(Shape{16}), Relaxing(1001), {.memory_limit = 12 * kState});
  CHECK(taped.Gradient() == Taped(Noise(Shape{16}), Relaxing(1001)).Gradient());
  CHECK(taped.report.replays <= 4 * 1001 - 364);
  CHECK(taped.report.peak_bytes <= 12 * kState);
}

TEST_CASE("a linear program keeps only its start") {
  Taped taped(Noise(Shape{16}), [](Field& u) {
    const auto shift = Strict([](In in, Out out) { out.Write(0.5 * in.Neighbor(1)); });
    for (int step = 0; step < 20; ++step) shift.Launch(u, u);
    return u.Clone();
  });
  CHECK(taped.Gradient()[15] != 0);
  CHECK(taped.report.peak_bytes == 16 * sizeof(double));
  CHECK(taped.report.replays == 0);
}

TEST_CASE("pipes, concurrent bricks and every kind of compiled brick are recorded") {
  const Program program = [](Field& x) {
    const auto sometimes = Strict([](In in, Out out) {
      if (out.X() > 2) out.Write(in.Current() * in.Current());
    });
    Field y(x.GetShape());
    PipeBrick(Strict(kBend), sometimes, MulticoreBrick(kBend)).Launch(x, y);
    ConcurrentBrick(AutoBrick(kBend), GpuBrick(kMultiply, {.provider = "seq"})).GetResults(y, x, x, y);
    Strict(kMultiply).Launch(x, y);
    return y;
  };
  CheckDerivatives(Noise(Shape{21}), program);
}

TEST_CASE("loops over captured streams, and launches on a box, are recorded") {
  const Options options{.provider = GENERATE("", "seq"), .allow_fallback = false};
  const Program program = [&](Field& u) {
    Field next(u.GetShape());
    std::vector<double> weights(9, 0.3);
    const double* raw = weights.data();
    for (int step = 0; step < 4; ++step, std::swap(u, next)) {
      weights[step] = 0.1;
      ForEach(options, Box{{1, 1}, {6, 8}},
              [&](int y, int x) { next(y, x) = u(y, x - 1) * u(y + 1, x) + weights[x] * u(y, x + 1); });
      ForEach(options, 9, [&, raw](std::int64_t i) { next[i] += raw[i] * std::sin(u[2 * i]); });
    }
    Strict([](Item, In in, Out out) { out.Write(in.Neighbor(-1, 1) * out.Current()); }, options)
        .GetResults(Box{{2, 3}, {5, 9}}, next, u);
    return u.Clone();
  };
  const Field start = Noise(Shape{7, 9});
  CheckDerivatives(start, program);
  CHECK(Taped(start, program, {.memory_limit = 6 * 63 * sizeof(double)}).Gradient() ==
        Taped(start, program).Gradient());
}

TEST_CASE("scans and tridiagonal solves have derivatives, and can be replayed") {
  const int axis = GENERATE(0, 1);
  const Program program = [axis](Field& x) {
    Field diagonal(x.GetShape()), line(Shape{x.GetShape()[axis]}), values(x.GetShape());
    const Field heavy(line.GetShape(), 4.0);
    Strict([](In in, Out out) { out.Write(4 + in.Current()); }).Launch(x, diagonal);
    Strict([](Table all, Out out) { out.Write(all[out.X()]); }).Launch(x, line);
    ExclusiveScan(x, values, 2.0);
    for (int round = 0; round < 5; ++round) {
      SolveTridiagonal(x, diagonal, x, values, axis);
      InclusiveScan(values, values);
      SolveTridiagonal(line, heavy, heavy, values, axis);
    }
    return values;
  };
  const Field start = Noise(Shape{4, 6}, 3, -0.5, 0.5);
  CheckDerivatives(start, program);
  Taped tight(start, program, {.memory_limit = 7 * 24 * sizeof(double)});
  CHECK(tight.Gradient() == Taped(start, program).Gradient());
  CHECK(tight.report.replays > 0);
}

TEST_CASE("a user's derivative is used, and checked") {
  const auto check = [](double factor) {
    return CheckGradient(Noise(Shape{11}), [factor](Field& x) {
      Relax(x, 1);
      Field y = Halved(x, factor);
      Strict(kMultiply).Launch(x, y);
      return SumOfSquares(y);
    });
  };
  CHECK(check(0.5) < 1e-7);
  CHECK(check(0.52) > 1e-2);
  Taped taped(Scalar(1), [](Field& x) { return Halved(x, 0.5); });
  CheckThrows("WithDerivative", [&] { taped.tape.Forward(taped.variable, Scalar(1)); });
  CHECK(taped.Gradient()[0] == taped.Seed().Read()[0] / 2);
}

TEST_CASE("a fixed point is differentiated from its last step") {
  const Program program = [](Field& x) {
    Field u = x.Clone();
    CHECK(Settle(u, x, 1e-14, 5000) > 50);
    Strict(kMultiply).Launch(x, u);
    return u;
  };
  const Field start = Noise(Shape{12});
  CheckDerivatives(start, program);
  Taped taped(start, program);
  taped.Gradient();
  CHECK(taped.report.peak_bytes <= 6 * 12 * static_cast<std::int64_t>(sizeof(double)));
}

TEST_CASE("a fixed point that starts at its answer still has its derivative") {
  const Field source = Noise(Shape{12});
  Field answer(source.GetShape());
  Settle(answer, source, 1e-15, 5000);
  CheckDerivatives(source, [&](Field& x) {
    Field u = answer.Clone();
    Settle(u, x, 1e-14, 5000);
    return u;
  });
  Field u(source.GetShape());
  CheckThrows("3 steps", [&] { Settle(u, source, 1e-14, 3); });
  CHECK(u.Read()[5] != 0);
}

TEST_CASE("a detached copy may be read, and is a constant") {
  Taped taped(Scalar(3), [](Field& x) {
    const Field frozen = Detach(x);
    CHECK(frozen.Read()[0] == 3);
    Strict(kMultiply).Launch(frozen, x);
    return x.Clone();
  });
  CHECK(taped.Gradient()[0] == 3 * taped.Seed().Read()[0]);
}

}  // namespace pbricks::test
