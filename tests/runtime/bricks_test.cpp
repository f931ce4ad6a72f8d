#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <limits>
#include <thread>

#include "tests/runtime/kernels.hpp"
#include "tests/support/printed.hpp"

namespace pbricks::test {
namespace {

/// The provider under test, and the two that run native code.
Options EachTier() { return {.provider = GENERATE(CurrentProvider(), "native", "seq")}; }

void Negate(InputStream<int> in, OutputStream<int> out) { out.Write(-in.Current()); }

struct Span {
  int low;
  int high;
};
struct Widen {
  static Span Identity() { return {1 << 30, -(1 << 30)}; }
  Span operator()(Span a, Span b) const { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
};

TEST_CASE("Each brick says where it ran") {
  const Ints in{4, 8};
  Ints out(2);
  CHECK(SeqBrick(AddOne()).GetResults(in, out).provider == "seq");
  CHECK(MulticoreBrick(AddOne()).GetResults(out, out).provider == "cpu");
  const Report report = Strict(AddOne()).GetResults(out, out);
  CHECK(IsAvailable(report.provider));
  CHECK(report.fallback_reason.empty());
  CHECK(report.tasks == 1);
  CHECK(out == Ints{7, 11});
  CHECK(Devices().back().provider == "cpu");
}

TEST_CASE("A brick follows the current provider, and its stream comes along") {
  const std::string tested = CurrentProvider();
  const GpuBrick brick(AddOne{});
  Stream<int> data(Shape{300});
  for (const char* name : {"native", tested.c_str(), "seq", "cpu", tested.c_str()}) {
    SetProvider(name);
    CHECK(CurrentProvider() == name);
    CHECK(brick.GetResults(data, data).provider == name);
  }
  CHECK(Same(data, Ints(300, 5)));
}

TEST_CASE("Every length of domain is covered, and nothing past it") {
  const auto brick = Strict(AddOne(), EachTier());
  for (std::size_t length = 0; length < 140; length += length < 70 ? 1 : 23) {
    Ints out(length + 1, -1);
    brick.GetResults(Iota(length), std::span(out).first(length));
    Ints expected = Iota(length, 1);
    expected.push_back(-1);
    REQUIRE(out == expected);
  }
}

TEST_CASE("Positions are row-major for thin, flat and deep shapes") {
  const auto brick = Strict(
      [](OutputStream<int> out) { out.Write(out.X() + out.Width() * (out.Y() + out.Height() * out.Z())); },
      EachTier());
  for (const Shape shape : {Shape{70'000, 1}, Shape{1, 70'000}, Shape{66'000, 1, 2}, Shape{3, 5, 7}}) {
    Stream<int> out(shape);
    brick.GetResults(out);
    CHECK(Same(out, Iota(shape.Size())));
  }
}

TEST_CASE("Constants convert, and references are read at each launch") {
  int offset = 100;
  std::array<int, 3> table{1, 2, 3};
  const auto brick = Strict(
      [&](OutputStream<int> out, short scale, const std::array<int, 2>& signs) {
        out.Write(offset + scale * table[out.X()] * signs[out.X() % 2]);
      },
      EachTier());
  Ints out(3);
  brick.GetResults(out, 10L, std::array{1, -1});
  CHECK(out == Ints{110, 80, 130});
  offset = 0;
  table[2] = 9;
  out[0] = 2;
  brick.GetResults(out, out[0], std::array{1, 1});
  CHECK(out == Ints{2, 4, 18});
}

TEST_CASE("Slots that no element writes keep their values") {
  Ints own(4, 5);
  Ints other(5, 5);
  Strict(
      [](OutputStream<int> out, ScatterStream<int> anywhere) {
        if (out.X() < 2) out.Write(out.Current() * 2);
        if (out.X() == 1) anywhere[3] += 1;
      },
      EachTier())
      .GetResults(own, other);
  CHECK(own == Ints{10, 10, 5, 5});
  CHECK(other == Ints{5, 5, 5, 6, 5});
}

TEST_CASE("An input that overlaps an output shows the values from before the launch") {
  const Options options = EachTier();
  const Shape shape{90, 70};
  Stream<int> data(Iota(shape.Size()), shape);
  Stream<int> expected(shape);
  SeqBrick(Smear()).GetResults(data, expected);
  Ints borrowed = data.ToVector();
  Strict(Smear(), options).GetResults(data, data);
  Strict(Smear(), options).GetResults(View(borrowed, shape), View(borrowed, shape));
  CHECK(Same(data, expected));
  CHECK(Same(expected, borrowed));

  Ints shifted = Iota(5001);
  Strict(AddOne(), options).GetResults(std::span(shifted).first(5000), std::span(shifted).last(5000));
  CHECK(Same(shifted, Iota(5001)));

  Ints late{1, 2};
  Ints copy(2);
  Strict(
      [](InputStream<int> in, OutputStream<int> first, OutputStream<int> second) {
        first.Write(0);
        second.Write(in.Current());
      },
      options)
      .GetResults(late, late, copy);
  CHECK(copy == Ints{1, 2});
}

TEST_CASE("Reductions take their start value once") {
  const auto brick = Strict(
      [](InputStream<int> in, Reduce<std::int64_t> sum, Reduce<float> least, Reduce<bool> any,
         Reduce<Span, Widen> span) {
        sum.Sum(in.Current());
        least.Min(in.Current() == 77 ? std::nanf("") : static_cast<float>(in.Current()));
        any.Max(in.Current() == 30'000);
        span.Combine({in.Current(), in.Current()});
      },
      EachTier());
  Stream<std::int64_t> sum(Shape{1}, 7);
  float least = std::numeric_limits<float>::infinity();
  bool any = false;
  Span span{500, 500};
  brick.GetResults(Ints(), sum, least, any, span);
  CHECK((sum.Read()[0] == 7 && std::isinf(least) && !any && span.high == 500));
  brick.GetResults(Iota(40'000, 100), sum, least, any, span);
  CHECK(sum.Read()[0] == 7 + 40'000LL * (100 + 40'099) / 2);
  CHECK((least == 100 && any && span.low == 100 && span.high == 40'099));
  brick.GetResults(Iota(100), sum, least, any, span);
  CHECK(std::isnan(least));
}

TEST_CASE("A floating sum repeats exactly, wherever its data lies") {
  const auto brick =
      Strict([](InputStream<float> in, Reduce<float> sum) { sum.Sum(1 / in.Current()); }, EachTier());
  const std::vector<float> values = Iota(50'001, 1.0F);
  float first = 0;
  brick.GetResults(Stream(values), first);
  std::vector<float> moved(values.size() + 4);
  for (int shift = 0; shift < 4; ++shift) {
    std::ranges::copy(values, moved.begin() + shift);
    float sum = 0;
    brick.GetResults(std::span(moved).subspan(shift, values.size()), sum);
    CHECK(sum == first);
  }
}

TEST_CASE("JIT code rounds to nearest whatever the caller has set") {
  const std::vector<float> divisors = Iota(100, 1.0F);
  const auto third = [](float divisor) { return 1 / divisor; };
  const std::vector<float> expected = Map(divisors, third);
  std::fesetround(FE_UPWARD);
  const std::vector<float> actual = Map(divisors, third);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(actual == expected);
  CHECK(mode == FE_UPWARD);
}

TEST_CASE("AnyBrick holds any brick, and Fn a function") {
  std::vector<AnyBrick<InputStream<int>, OutputStream<int>>> steps{SeqBrick(AddOne()), Strict(Fn<&Negate>{})};
  steps.push_back(steps.front());
  Stream<int> data(Ints{1, 2});
  for (const auto& step : steps) step.Launch(data, data);
  CHECK(data.ToVector() == Ints{-1, -2});
  CHECK_THROWS_AS(steps.emplace_back().GetResults(data, data), ArgumentError);
}

TEST_CASE("printf's text comes in the order of the elements") {
  const std::string text = Printed([] {
    Strict([](Item item) {
      if (item.X() % 400 == 1)
        std::printf("%s %+04d %.*f %lx%%\n", "at", -item.X(), 2, item.X() * 0.5, 255L << 32);
    }).GetResults(Shape{1000});
  });
  CHECK(text == "at -001 0.50 ff00000000%\nat -401 200.50 ff00000000%\nat -801 400.50 ff00000000%\n");
}

TEST_CASE("Progress is reported, and can cancel a launch") {
  Options options = EachTier();
  std::vector<double> seen;
  double limit = 2;
  options.progress = [&](double done) { return seen.emplace_back(done) < limit; };
  const auto brick = Strict(Total(), options);
  const Ints ones(100'000, 1);
  std::int64_t total = 0;
  brick.GetResults(ones, total);
  CHECK(total == 100'000);
  CHECK(seen.size() >= 16);
  CHECK(std::ranges::is_sorted(seen));
  CHECK(seen.back() == 1);
  limit = 0.3;
  CHECK_THROWS_AS(brick.GetResults(ones, total), Cancelled);
  CHECK(seen.back() < 0.4);
  CHECK(total == 100'000);
}

TEST_CASE("Many threads share a brick and its input") {
  const auto brick = Strict(AddOne());
  const Stream<int> in(Iota(3000));
  std::vector<Ints> outs(12, Ints(3000));
  Stream<int> counter(Shape{500});
  std::vector<std::jthread> threads;
  for (Ints& out : outs) {
    threads.emplace_back([&] {
      brick.GetResults(in, out);
      brick.Launch(counter, counter);
      brick.GetResults(counter, counter);
    });
  }
  threads.clear();
  for (const Ints& out : outs) CHECK(Same(out, Iota(3000, 1)));
  CHECK(Same(counter, Ints(500, 24)));
}

TEST_CASE("A forked child runs its bricks sequentially") {
  Stream<int> data(Ints{1, 2});
  Strict(AddOne()).GetResults(data, data);
  data.Read();
  const pid_t child = fork();
  if (child == 0) {
    const Report report = GpuBrick(AddOne()).Launch(data, data).Wait();
    const bool explained = Contains(report.fallback_reason, "fork");
    _exit(report.provider == "seq" && explained && data.ToVector() == Ints{3, 4} ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace
}  // namespace pbricks::test
