// A solver's scalars: reductions into streams, and constants from streams.
#include <bit>
#include <cmath>

#include "tests/runtime/kernels.hpp"

namespace pbricks::test {
namespace {

struct Step {
  float scale;
  int shift;
  double offsets[3];
};

template <class T>
struct SumOf {
  void operator()(InputStream<T> in, Reduce<T> total) const { total.Sum(in.Current()); }
};

TEST_CASE("A constant takes a stream of one element") {
  const auto kernel = [](Step step, const int& factor, OutputStream<double> out) {
    out.Write(step.scale * factor + step.shift + step.offsets[out.X() % 3]);
  };
  const Stream<Step> step(Shape{1}, {0.5F, 7, {100, 200, 300}});
  Stream<int> factor(Shape{1}, 4);
  const std::vector<double> expected{109, 209, 309, 109};
  Stream<double> out(Shape{4});
  SECTION("compiled") { Strict(kernel).GetResults(step, factor, out); }
  SECTION("queued") { Strict(kernel).Launch(step, factor, out); }
  SECTION("beside a value") { Strict(kernel).GetResults(step, 4, out); }
  SECTION("in order") { SeqBrick(kernel).GetResults(step, factor, out); }
  SECTION("in a pipe") {
    const auto copy = [](InputStream<double> in, OutputStream<double> to) { to.Write(in.Current()); };
    CHECK(PipeBrick(Strict(kernel), Strict(copy)).GetResults(step, factor, out).tasks == 1);
  }
  CHECK(out.ToVector() == expected);
}

TEST_CASE("A constant refuses a stream of another size") {
  const auto kernel = [](int value, OutputStream<int> out) { out.Write(value); };
  Ints out{1, 2};
  const Stream<int> wrong(Shape{GENERATE(0, 2)});
  const std::string message = Thrown<ArgumentError>([&] { Strict(kernel).GetResults(wrong, out); }).what();
  CHECK(Contains(message, "parameter 1 (int) needs a Stream of one element"));
  CHECK(out == Ints{1, 2});
}

TEST_CASE("A constant from a stream is read before the launch changes it") {
  Stream<int> value(Shape{1}, 3);
  const auto kernel = [](Item, int before, Reduce<int> total) { total.Sum(before); };
  for (int step = 0; step < 3; ++step) Strict(kernel).Launch(Shape{9}, value, value);
  CHECK(value.Read()[0] == 3000);
}

TEST_CASE("A solver's scalars stay on the device") {
  Stream<double> x(Shape{5000}, 3.0);
  Stream<double> total(Shape{1});
  const auto normalise = Strict([](double sum, OutputStream<double> x) { x.Write(x.Current() / sum); });
  std::int64_t moved = 0;
  for (int step = 0; step < 4; ++step) {
    total.Fill(0);
    const Event sum = Strict(SumOf<double>()).Launch(x, total);
    for (const Report& report : {normalise.Launch(total, x).Wait(), sum.Wait()})
      moved += step > 0 ? report.bytes_to_device + report.bytes_from_device : 0;
  }
  CHECK(moved == 0);
  CHECK(std::abs(x.Read()[17] * 5000 - 1) < 1e-12);
}

TEMPLATE_TEST_CASE("A sum has the same bits in a stream as in a variable", "", float, double, _Float16) {
  for (const int size : {1, 255, 70001, 1300000}) {
    std::vector<TestType> values(size);
    for (int index = 0; index < size; ++index)
      values[index] = static_cast<TestType>((index * 37 % 101 - 50) / 7.0F);
    const Stream<TestType> in(values);
    TestType variable = 3;
    Stream<TestType> stream(Shape{1}, variable);
    for (int step = 0; step < 3; ++step) {
      Strict(SumOf<TestType>()).GetResults(in, variable);
      Strict(SumOf<TestType>()).Launch(in, stream);
    }
    CAPTURE(size);
    CHECK(static_cast<double>(stream.Read()[0]) == static_cast<double>(variable));
  }
}

TEST_CASE("Queued reductions of every kind start from what was filled in") {
  const auto kernel = [](InputStream<int> in, Reduce<std::uint8_t> low, Reduce<short> high,
                         Reduce<float> least, Reduce<double> product, Reduce<std::int64_t> sum) {
    low.Min(static_cast<std::uint8_t>(130 + in.Current() % 100));
    high.Max(static_cast<short>(-in.Current() - 2));
    least.Min(static_cast<float>(in.Current()) + 0.5F);
    product.Mul(in.Current() % 1000 == 0 ? 2 : 1);
    sum.Sum(in.Current());
  };
  const Stream<int> in(Iota(3001));
  Stream<std::uint8_t> low(Shape{1});
  Stream<short> high(Shape{1});
  Stream<float> least(Shape{1});
  Stream<double> product(Shape{1});
  Stream<std::int64_t> sum(Shape{1});
  for (int step = 1; step <= 3; ++step) {
    low.Fill(200);
    high.Fill(-900);
    least.Fill(9);
    product.Fill(0.1 * step);
    sum.Fill(std::int64_t{step} << 40);
    const Stream<double> before = product.Clone();
    Strict(kernel).Launch(in, low, high, least, product, sum);
    CHECK(before.Read()[0] == 0.1 * step);
    CHECK((low.Read()[0] == 130 && high.Read()[0] == -2 && least.Read()[0] == 0.5F));
    CHECK(product.Read()[0] == 0.1 * step * 16);
    CHECK(sum.Read()[0] == (std::int64_t{step} << 40) + 3000 * 3001 / 2);
  }
}

struct Moments {
  float count;
  float sum;
  float squares;
};

struct AddMoments {
  static Moments Identity() { return {}; }
  Moments operator()(Moments a, Moments b) const {
    return {a.count + b.count, a.sum + b.sum, a.squares + b.squares};
  }
};

TEST_CASE("A custom reduction has the same bits in a stream as in a variable, and stays on the device") {
  const auto kernel =
      Strict([](Item item, GatherStream<float> in, Reduce<Moments, AddMoments> moments, Reduce<int> count) {
        const float value = in[item.Index()] / 7;
        moments.Combine({1, value, value * value});
        count.Sum(1);
      });
  const auto mean = Strict([](Moments all, OutputStream<float> out) { out.Write(all.sum / all.count); });
  const int size = GENERATE(1, 300, 100003);
  const Stream<float> in(Iota<float>(size));
  Moments variable{};
  int counted = 0;
  Stream<Moments> stream(Shape{1});
  Stream<int> count(Shape{1});
  Stream<float> out(Shape{1});
  for (int step = 0; step < 3; ++step) {
    kernel.GetResults(Shape{size}, in, variable, counted);
    kernel.Launch(Shape{size}, in, stream, count);
    CHECK(mean.Launch(stream, out).Wait().bytes_to_device == 0);
  }
  CHECK(Thrown<KernelError>([&] { kernel.Launch(Shape{size + 1}, in, stream, count).Wait(); }).Index() ==
        size);
  CHECK((stream.Read()[0].sum == variable.sum && stream.Read()[0].squares == variable.squares));
  CHECK(out.Read()[0] == variable.sum / variable.count);
  CHECK(count.Read()[0] == 3 * size);
}

int modulus = 0;
int lowest = 0;

struct AddModulo {
  static int Identity() { return 0; }
  int operator()(int a, int b) const { return (a + b) % modulus; }
};

struct Highest {
  static int Identity() { return lowest; }
  int operator()(int a, int b) const { return a < b ? b : a; }
};

TEMPLATE_TEST_CASE("A custom operator sees the globals as they were at the launch", "", AddModulo, Highest) {
  const auto kernel =
      Strict([](InputStream<int> in, Reduce<int, TestType> all) { all.Combine(in.Current() % 100); });
  const Stream<int> in(Iota(3000001));
  Stream<int> result(Shape{1});
  modulus = 1009;
  lowest = -1;
  kernel.Launch(in, result);
  modulus = 7;
  lowest = 500;
  CHECK(result.Read()[0] == (std::is_same_v<TestType, Highest> ? 99 : 30000 * 4950 % 1009));
}

TEST_CASE("A queued reduction that faults leaves its target as it was") {
  const auto kernel = [](Item item, GatherStream<int> table, Reduce<int> total) {
    total.Sum(table[item.X()]);
  };
  const Stream<int> table(Shape{900}, 1);
  Stream<int> total(Shape{1});
  for (int step = 0; step < 2; ++step) Strict(kernel).Launch(Shape{900}, table, total).Wait();
  const bool fills = GENERATE(false, true);
  if (fills) total.Fill(5);
  CHECK(Thrown<KernelError>([&] { Strict(kernel).Launch(Shape{950}, table, total).Wait(); }).Index() == 900);
  CHECK(total.Read()[0] == (fills ? 5 : 1800));
}

}  // namespace
}  // namespace pbricks::test
