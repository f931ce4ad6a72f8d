#include <set>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

using Ints = std::vector<int>;

bool IsNative(const Report& report) { return report.provider == "seq" || report.provider == "native"; }

TEST_CASE("An AutoBrick starts on native code, and goes on to compiled code") {
  const auto collatz = [](OutputStream<int> out) {
    int steps = 0;
    for (unsigned value = out.X() + 1; value > 1; ++steps) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
    out.Write(steps);
  };
  Ints out(4000), expected(4000);
  SeqBrick(collatz).GetResults(expected);
  Report report = AutoBrick(collatz).GetResults(out);
  CHECK(IsNative(report));
  for (int launch = 0; launch < 20'000 && IsNative(report); ++launch) {
    REQUIRE((out == expected && report.compilations == 0 && report.fallback_reason.empty()));
    report = AutoBrick(collatz).GetResults(out = Ints(4000));
  }
  CHECK(!IsNative(report));
  CHECK((out == expected));
}

TEST_CASE("A long first launch visits each element once") {
  const auto count = [](InputStream<int> in, OutputStream<int> out, Reduce<std::int64_t> sum) {
    int value = in.Neighbor(-1, 0);
    while (value >= 7) value = value / 3;
    out.Write(out.Current() + value), sum.Sum(value);
  };
  const Shape shape{1001, 700};
  Stream<int> data(Iota(shape.Size()), shape), expected = data.Clone();
  std::int64_t sum = 5, expected_sum = 5;
  AutoBrick(count).GetResults(data, data, sum);
  MulticoreBrick(count).GetResults(expected, expected, expected_sum);
  CHECK(sum == expected_sum);
  CHECK((data.ToVector() == expected.ToVector()));
}

TEST_CASE("An AutoBrick keeps a kernel with side effects in order") {
  Ints visited;
  const Report report =
      AutoBrick([&visited](Item item) { visited.push_back(item.X()); }).GetResults(Shape{999});
  CHECK(report.provider == "seq");
  CHECK(visited == Iota(999));
}

TEST_CASE("An AutoBrick's floating sum repeats") {
  const AutoBrick harmonic([](Item item, Reduce<float> sum) { sum.Sum(1.0F / (1.0F + item.X())); });
  std::set<float> sums;
  for (int launch = 0; launch < 50; ++launch) {
    float sum = 0;
    harmonic.GetResults(Shape{50'000}, sum);
    sums.insert(sum);
  }
  CHECK(sums.size() == 1);
}

TEST_CASE("A division by zero in an AutoBrick's first launch is a KernelError") {
  Ints out(3);
  const AutoBrick invert([](OutputStream<int> o) { o.Write(6 / (o.X() - 2)); });
  CHECK(Thrown<KernelError>([&] { invert.GetResults(out); }).Index() == 2);
}

TEST_CASE("AutoBricks launch in order, alone and in pipes") {
  const AutoBrick step([](InputStream<int> in, OutputStream<int> out) { out.Write(in.Current() + 7); });
  Stream<int> a(Iota(30'000)), b(a.GetShape());
  for (int round = 0; round < 100; ++round) {
    step.Launch(a, b);
    PipeBrick(step, step).Launch(b, a);
    PipeBrick(step, step).GetResults(a, a);
  }
  CHECK((a.ToVector() == Iota(30'000, 3500)));
}

TEST_CASE("An index outside a table in an AutoBrick's first launch is a KernelError") {
  const auto look_up = [](InputStream<int> in, OutputStream<int> out) {
    static constexpr int kPrimes[] = {2, 3, 5, 7};
    out.Write(kPrimes[in.Current()]);
  };
  Ints out(3);
  CHECK(Thrown<KernelError>([&] { AutoBrick(look_up).GetResults(Ints{0, 1'000'000'000, 3}, out); }).Index() ==
        1);
}

}  // namespace
}  // namespace pbricks::test
