// The domains, indices, reductions and errors of a loop.
#include <atomic>
#include <cmath>
#include <complex>
#include <numeric>

#include "tests/loops/support.hpp"

namespace pbricks::test {

/// Weak, so that the plugin cannot see its body.
[[gnu::weak]] int Opaque(int value) { return value + 1; }

namespace {

struct Longest {
  static int Identity() { return 0; }
  int operator()(int a, int b) const { return std::abs(a) > std::abs(b) ? a : b; }
};

TEST_CASE("a count runs each index once") {
  for (const int count : {0, 1, 15, 16, 17, 4097}) {
    Ints visits(count + 1);
    Loop(count, [&](int i) { visits[i] += i + 1; });
    Ints expected = Iota(count, 1);
    expected.push_back(0);
    REQUIRE(visits == expected);
  }
}

TEST_CASE("an index has any integer type that holds it") {
  std::vector<long> seen(256);
  Loop(256, [&](std::uint8_t i) { seen[i] = i; });
  CHECK(seen == Iota<long>(256));
  Loop(Box{-128, 128}, [&](std::int8_t i) { seen[i + 128] = i; });
  CHECK(seen == Iota<long>(256, -128));
  Loop(seen.size(), [&](std::size_t i) { seen[i] = static_cast<long>(i); });
  constexpr std::int64_t kFar = std::int64_t{1} << 40;
  Loop(Box{kFar, kFar + 256}, [&](auto i) { seen[i - kFar] += i; });
  CHECK(seen[255] == kFar + 510);

  RequireError<ArgumentError>("from 0 to 256", [&] { Loop(257, [&](std::uint8_t i) { seen[i] = 0; }); });
  RequireError<ArgumentError>("cannot hold", [&] { Loop(Box{-1, 3}, [&](unsigned i) { seen[i] = 0; }); });
  CHECK(seen[1] == kFar + 2);
}

TEST_CASE("a Box gives its indices slowest first, and may be negative or empty") {
  Ints cube(std::size_t{4} * 5 * 7, -1);
  int* centre = &cube[(1 * 5 + 2) * 7 + 3];
  const auto mark = [centre](int k, auto j, short i) { centre[(k * 5 + j) * 7 + i] = 100 * k + 10 * j + i; };
  Loop(Box{{0, 0, 0}, {2, 0, 3}}, mark);
  Loop(Box{{0, 2, 0}, {2, 1, 3}}, mark);
  CHECK(cube == Ints(cube.size(), -1));
  Loop(Box{{-1, -2, -2}, {2, 1, 3}}, mark);
  for (int flat = 0; flat < std::ssize(cube); ++flat) {
    const int k = flat / 35 - 1;
    const int j = flat / 7 % 5 - 2;
    const int i = flat % 7 - 3;
    REQUIRE(cube[flat] == (k < 2 && j < 1 && i >= -2 && i < 3 ? 100 * k + 10 * j + i : -1));
  }
}

TEST_CASE("a domain must suit the body") {
  Ints data(6);
  RequireError<ArgumentError>("2 axes", [&] { Loop(Shape{2, 3}, [&](int i) { data[i] = 1; }); });
  RequireError<ArgumentError>("corners", [] { return Box{{0, 0}, {3}}; });
  CHECK_THROWS_AS(Loop(-1, [&](int i) { data[i] = 1; }), ArgumentError);
  CHECK(data == Ints(6));
}

TEST_CASE("reductions join into their targets") {
  const Ints values = Iota(1000, -600);
  int sum = 5;
  int longest = 0;
  std::complex<float> pair;
  Stream<int> least(Shape{1}, 7);
  Loop(
      1000,
      [&](auto i, Reduce<int> total, Reduce<int, Longest> furthest, Reduce<std::complex<float>> both,
          Reduce<int> low) {
        total.Sum(values[i]);
        furthest.Combine(values[i]);
        both.Sum({1, 2});
        low.Min(values[i]);
      },
      sum, longest, pair, least);
  CHECK(sum == std::accumulate(values.begin(), values.end(), 5));
  CHECK(longest == -600);
  CHECK(pair == std::complex<float>(1000, 2000));
  CHECK(least[0] == -600);
  Loop(Shape{3, 4}, [](auto j, auto i, auto total) { total.Sum(static_cast<int>(j * i)); }, sum = 0);
  CHECK(sum == 18);
}

TEST_CASE("Located finds the first of equal extremes") {
  Reals values(9001, 5);
  values[77] = values[8000] = -2;
  values[4000] = values[9000] = 8;
  using Entry = Located<double>;
  const auto find = [&](Entry low, Entry high) {
    Loop(
        Box{-100, 8901},
        [&](int i, Reduce<Entry> least, Reduce<Entry> most) {
          least.Min({values[i + 100], i});
          most.Max({values[i + 100], i});
        },
        low, high);
    return std::pair(low, high);
  };
  CHECK(find({INFINITY, INT64_MAX}, {-INFINITY, -1}) == std::pair(Entry{-2, -23}, Entry{8, 3900}));
  CHECK(find({-3, 1}, {8, -500}) == std::pair(Entry{-3, 1}, Entry{8, -500}));
  values[6000] = NAN;
  CHECK(find({0, 0}, {0, 0}).second.index == 5900);

  Entry both{};
  RequireError<KernelError>("both Min and Max", [&] {
    Loop(4, [](int i, Reduce<Entry> entry) { entry.Min({1, i}), entry.Max({2, i}); }, both);
  });
}

TEST_CASE("a variable that every element updates needs a Reduce") {
  const Ints values = Iota(100, 1);
  struct {
    int sum = 0;
    int most = 0;
  } totals;
  Ints bins(4);
  const int bin = values[1];
  RequireError<KernelError>("Reduce", [&] { Loop(100, [&](int i) { totals.sum += values[i]; }); });
  RequireError<KernelError>(
      "Reduce", [&] { Loop(100, [&](int i) { totals.most = std::max(totals.most, values[i]); }); });
  RequireError<KernelError>("for_each_test.cpp:" + std::to_string(__LINE__ + 1),
                            [&] { Loop(2, [&](int) { ++bins[bin]; }); });
  CHECK(totals.sum + totals.most + bins[2] == 0);
}

TEST_CASE("floating atomics give the old value or the new one, as in the standard") {
  Reals slots(4, 10), seen(4);
  Loop(1, [&](int) {
    seen[0] = std::atomic_ref(slots[0]).fetch_add(1, std::memory_order_relaxed);
    seen[1] = std::atomic_ref(slots[1]).fetch_sub(2);
    seen[2] = std::atomic_ref(slots[2]) += 3;
    seen[3] = std::atomic_ref(slots[3]) -= 4;
  });
  CHECK(slots == Reals{11, 8, 13, 6});
  CHECK(seen == Reals{10, 10, 13, 6});
}

TEST_CASE("one element, a flag and an atomic may update a variable") {
  const Ints values = Iota(100, 1);
  int once = 1;
  bool found = false;
  bool missed = false;
  int count = 0;
  const bool wanted = values.empty();
  Loop(1, [&](int i) { once += values[i]; });
  Loop(100, [&](int i) {
    if (i == 40) once *= values[i];
    if (values[i] % 7 == 0) found = true;
    if (wanted) missed = !missed;
    if (i % 2 == 0) std::atomic_ref(count).fetch_add(1, std::memory_order_relaxed);
  });
  CHECK(std::tuple(once, found, missed, count) == std::tuple(82, true, false, 50));
}

TEST_CASE("a body that cannot be lowered runs on all cores") {
  Ints values = Iota(5000);
  Stream<int> copy(Shape{5000});
  Loop(5000, [&](int i) { copy[i] = -1; });
  const Report report = ForEach(5000, [&](int i) { copy[i] = values[i] = Opaque(values[i]); });
  CHECK(report.provider == "native");
  CHECK(Contains(report.fallback_reason, "Opaque"));
  Loop(5000, [&](int i) { values[i] += copy[i]; });
  CHECK(values[4999] == 10'000);
  CHECK_THROWS_AS(Loop(5, [&](int i) { values[i] = Opaque(i); }), ProviderError);
}

TEST_CASE("under auto a loop is checked wherever it runs") {
  Ints values(10);
  const auto fill = [&](int i) { values[i] = i; };
  CHECK(ForEach({.provider = "auto"}, 10, fill).fallback_reason.empty());
  CHECK(values == Iota(10));
  CHECK(Thrown<KernelError>([&] { ForEach({.provider = "auto"}, 11, fill); }).Index() == 10);
}

}  // namespace
}  // namespace pbricks::test
