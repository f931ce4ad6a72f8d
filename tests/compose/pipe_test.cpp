#include <array>
#include <atomic>
#include <chrono>
#include <random>
#include <thread>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

using Ints = std::vector<int>;
using In = InputStream<int>;
using Out = OutputStream<int>;

constexpr auto kStep = [](In in, Out out) { out.Write(in.Current() + 1); };
constexpr auto kAhead = [](In in, Out out) { out.Write(in.Neighbor(1)); };
constexpr auto kTotal = [](In in, Reduce<int> total) { total.Sum(in.Current()); };
constexpr auto kLookUp = [](In in, GatherStream<int> table, Out out) { out.Write(table[in.Current()]); };
constexpr auto kDivide = [](In in, int numerator, Out out) { out.Write(numerator / in.Current()); };
constexpr auto kFork = [](In in, Out twice, Out odd) {
  twice.Write(2 * in.Current());
  if (in.Current() % 2 != 0) odd.Write(odd.Current() + in.X());
};
constexpr auto kJoin = [](In a, In b, Out out) { out.Write(100 * a.Current() + b.Current()); };

int bias = 0;

TEST_CASE("Maps in one place are one task, compiled once") {
  int factor = 3;
  int offset = 10;
  const PipeBrick pipe(
      Strict([factor](In in, Out out) { out.Write(in.Current() * factor + bias); }),
      Strict([&offset](In in, int sign, Out out) { out.Write(sign * in.Current() + offset); }),
      Strict([](In in, Out out) { out.Write(in.Current() - 2 * bias); }));
  Ints out(3);
  CHECK(pipe.GetResults(Iota(3), 1, out).tasks == 1);
  CHECK(out == Ints{10, 13, 16});
  offset = 20, bias = 1;
  CHECK(pipe.GetResults(Iota(3), -1, out).compilations == 0);
  CHECK(out == Ints{17, 14, 11});
  CHECK(pipe.GetResults(Ints(), 1, Ints()).tasks == 0);
}

TEST_CASE("Several streams pass in order, and what is left unwritten is zero") {
  const Ints expected{1000, 1200, 1402};
  Ints out(3);
  CHECK(PipeBrick(Strict(kFork), Strict(kJoin)).GetResults(Ints{5, 6, 7}, out).tasks == 1);
  CHECK(out == expected);
  PipeBrick(SeqBrick(kFork), Strict(kJoin)).GetResults(Ints{5, 6, 7}, out = Ints(3));
  CHECK(out == expected);
}

TEST_CASE("Streams that have no partner are arguments") {
  Ints odd{9, 9}, out(2);
  PipeBrick(Strict(kFork), Strict(kStep), Strict(kJoin)).GetResults(Ints{2, 3}, odd, Ints{1, 2}, out);
  CHECK(odd == Ints{9, 10});
  CHECK(out == Ints{501, 702});
}

TEST_CASE("Structures pass through registers") {
  struct Sample {
    std::array<std::uint8_t, 3> colour;
    double weight;
  };
  const auto make = [](OutputStream<Sample> out) {
    if (out.X() > 0) out.Write({{1, 2, static_cast<std::uint8_t>(out.X())}, 0.5});
  };
  const auto weigh = [](InputStream<Sample> in, OutputStream<double> out) {
    out.Write((in.Current().colour[1] + in.Current().colour[2]) * in.Current().weight);
  };
  std::vector<double> out(3);
  CHECK(PipeBrick(Strict(make), Strict(weigh)).GetResults(out).tasks == 1);
  CHECK(out == std::vector{0.0, 1.5, 2.0});
}

TEST_CASE("Pipes and concurrent bricks nest, also in an AnyBrick") {
  const AnyBrick<In, Out> two = PipeBrick(Strict(kStep), Strict(kStep));
  const PipeBrick diamond(two, Strict(kFork), ConcurrentBrick(two, Strict(kStep)), Strict(kJoin));
  Ints out(2);
  CHECK(diamond.GetResults(Iota(2), out).tasks == 1);
  CHECK(out == Ints{601, 802});
  CHECK_THROWS_AS(PipeBrick(two, AnyBrick<In, Out>()).GetResults(out, out), ArgumentError);
}

TEST_CASE("A stencil recomputes a cheap producer, and stores a costly one") {
  const auto costly = [](In in, Out out) {
    unsigned value = in.Current();
    for (int round = 0; round < 40 + in.X(); ++round) value = value * value % 8191 + 1;
    out.Write(static_cast<int>(value));
  };
  const auto slope = [](In in, Out out) { out.Write(in.Neighbor(1) - in.Neighbor(-1)); };
  Ints out(4), expected(4);
  CHECK(PipeBrick(Strict(kAhead), Strict(slope)).GetResults(Ints{1, 2, 4, 8}, out).tasks == 1);
  CHECK(out == Ints{2, 6, 4, 0});
  CHECK(PipeBrick(Strict(costly), Strict(slope)).GetResults(Iota(4), out).tasks == 2);
  PipeBrick(SeqBrick(costly), SeqBrick(slope)).GetResults(Iota(4), expected);
  CHECK(out == expected);
}

TEST_CASE("A stencil in loops fuses on every shape") {
  const auto mark = [](In in, Out out) {
    if (in.Y() != 1) out.Write(in.Current());
  };
  const auto box = [](In in, Out out) {
    int sum = 0;
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = 0; dx <= 1; ++dx) sum = 3 * sum + in.Neighbor(dy, dx);
    }
    out.Write(sum);
  };
  for (const Shape& shape : {Shape{1, 1}, Shape{1, 9}, Shape{7, 1}, Shape{13, 71}}) {
    const Stream<int> in(Iota(shape.Size()), shape);
    Stream<int> out(shape), expected(shape);
    CHECK(PipeBrick(Strict(mark), Strict(box)).GetResults(in, out).tasks == 1);
    PipeBrick(SeqBrick(mark), SeqBrick(box)).GetResults(in, expected);
    CHECK(out.ToVector() == expected.ToVector());
  }
}

TEST_CASE("A map fuses with a floating sum, which repeats") {
  const auto invert = [](In in, OutputStream<float> out) { out.Write(1.0F / (1.0F + in.Current())); };
  const auto add = [](InputStream<float> in, Reduce<float> sum) { sum.Sum(in.Current()); };
  const Stream<int> in(Iota(100'003));
  Stream<float> between(in.GetShape());
  float piped = 0, separate = 0;
  const PipeBrick pipe(Strict(invert), Strict(add));
  CHECK(pipe.GetResults(in, piped).tasks == 1);
  Strict(invert).GetResults(in, between);
  Strict(add).GetResults(between, separate);
  float again = 0;
  pipe.GetResults(in, again);
  CHECK(piped == again);
  CHECK(std::abs(piped - separate) < 1e-4F * separate);
}

TEST_CASE("Fused stages give the results and errors of separate launches") {
  std::mt19937 random(5);
  const auto draw = [&](std::size_t count, unsigned limit) {
    Ints values(count);
    for (int& value : values) value = static_cast<int>(random() % limit);
    return values;
  };
  const auto outcome = [](Ints& out, const auto& action) -> std::pair<Ints, std::string> {
    try {
      action();
      return {out, ""};
    } catch (const KernelError& error) {
      return {{static_cast<int>(error.Index())}, error.what()};
    }
  };
  const PipeBrick pipe(Strict(kLookUp), Strict(kAhead), Strict(kDivide), Strict(kLookUp));
  int faults = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const std::size_t size = 1 + random() % 80;
    const Ints in = draw(size, 100), first = draw(99, 150), second = draw(90, 9);
    Ints a(size), b(size), out(size);
    const auto separate = outcome(out, [&] {
      Strict(kLookUp).GetResults(in, first, a);
      Strict(kAhead).GetResults(a, b);
      Strict(kDivide).GetResults(b, 100, a);
      Strict(kLookUp).GetResults(a, second, out);
    });
    int tasks = 1;
    const auto fused = outcome(b, [&] { tasks = pipe.GetResults(in, first, 100, second, b).tasks; });
    CHECK(tasks == 1);
    CAPTURE(trial, fused.second, separate.second);
    CHECK(fused == separate);
    faults += fused.second.empty() ? 0 : 1;
  }
  CHECK((faults > 10 && faults < 50));
}

TEST_CASE("A stage that works in place or has the wrong rank keeps its error") {
  Ints data{0, 1, 7};
  const PipeBrick pipe(Strict(kLookUp), Strict(kDivide));
  CHECK(Thrown<KernelError>([&] { pipe.GetResults(data, Ints{0, 1}, 5, data); }).Index() == 2);
  const PipeBrick stencil(Strict(kLookUp), Strict(kAhead));
  const auto as_row = [](Ints& values) { return View(values, Shape{1, 3}); };
  Ints in{0, 1, 7};
  CHECK(Thrown<KernelError>([&] { stencil.GetResults(as_row(in), Ints{0, 1}, as_row(data)); }).Index() == 2);
}

TEST_CASE("A composed brick is one launch") {
  Ints data = Iota(4), other(4);
  PipeBrick(Strict(kStep), Strict(kAhead)).GetResults(data, data);
  CHECK(data == Ints{2, 3, 4, 4});
  ConcurrentBrick(Strict(kStep), SeqBrick(kAhead)).GetResults(data, other, other, data);
  CHECK(other == Ints{3, 4, 5, 5});
  CHECK(data == Ints(4));

  const ConcurrentBrick pair(Strict(kTotal), Strict(kDivide));
  int total = 7;
  CHECK_THROWS_AS(pair.GetResults(other, total, Ints{1, 0, 1, 1}, 8, data), KernelError);
  CHECK(total == 7);
  CHECK_THROWS_AS(pair.GetResults(other, data[1], other, 8, data), ArgumentError);
  const auto uneven = [&] { PipeBrick(Strict(kStep), Strict(kStep)).GetResults(Iota(3), data); };
  CHECK(Contains(Thrown<ArgumentError>(uneven).what(), "stage 2"));
}

TEST_CASE("Concurrent bricks run at the same time") {
  std::atomic<int> arrived = 0;
  const SeqBrick meet([&arrived](Out met) {
    ++arrived;
    for (int wait = 0; wait < 20'000 && arrived < 2; ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    met.Write(arrived);
  });
  Ints first(1), second(1);
  CHECK(ConcurrentBrick(meet, meet).GetResults(first, second).provider == "seq");
  CHECK(first[0] + second[0] == 4);
}

TEST_CASE("Composed launches keep their order, and their errors wait") {
  Stream<int> a(Iota(500)), b(a.GetShape()), total(Shape{1});
  for (int round = 0; round < 10; ++round) {
    const auto add = [round](In in, Out out) { out.Write(in.Current() + round); };
    PipeBrick(Strict(kStep), Strict(kStep)).Launch(a, b);
    PipeBrick(Strict(add, {.check_bounds = false}), MulticoreBrick(kStep)).Launch(b, a);
  }
  ConcurrentBrick(Strict(kTotal), SeqBrick(kStep)).Launch(a, total, a, b);
  CHECK(b.ToVector() == Iota(500, 76));
  CHECK(total.Read()[0] == 500 * 75 + 499 * 250);
  const Stream<int> table(Shape{90});
  const Event failed = PipeBrick(Strict(kLookUp), Strict(kDivide)).Launch(a, table, 1, b);
  CHECK(Thrown<KernelError>([&] { failed.Wait(); }).Index() == 15);
}

TEST_CASE("Stages in two places stream in chunks, and those in one do not") {
  const int size = 1 << 23;
  const bool is_one_place = CurrentProvider() == "cpu";
  const auto churn = [](In in, Out out) {
    unsigned value = in.Current();
    for (int round = 0; round < in.X() % 2; ++round) value = (value * 3 >> 1) * 5 % 7 + value / 9;
    out.Write(static_cast<int>(value));
  };
  const PipeBrick pipe(MulticoreBrick(churn), Strict(kAhead), MulticoreBrick(kLookUp));
  const Ints in = Iota(size), table = Iota(size, 1);
  Ints out(size), expected(size);
  const Report report = pipe.GetResults(in, table, out);
  CHECK((is_one_place ? report.tasks == 1 : report.tasks >= 6));
  CHECK(report.provider == (is_one_place ? "cpu" : "cpu+" + CurrentProvider()));
  CHECK(report.bytes_to_device < 5 * size);
  MulticoreBrick(churn).GetResults(in, expected);
  MulticoreBrick(kAhead).GetResults(expected, expected);
  MulticoreBrick(kLookUp).GetResults(expected, table, expected);
  CHECK((out == expected));
  CHECK(Thrown<KernelError>([&] { pipe.GetResults(in, Ints(size / 2), out); }).Index() == size / 2 - 1);
}

}  // namespace
}  // namespace pbricks::test
