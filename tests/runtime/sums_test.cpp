// Floating reductions stay accurate however many terms they have, and whatever the caller has set.
#include <bit>
#include <cfenv>
#include <cmath>

#include "tests/runtime/kernels.hpp"

namespace pbricks::test {
namespace {

Options OnEachKind() { return {.provider = GENERATE(CurrentProvider(), "native", "seq")}; }

template <class T>
struct AddEach {
  T term;
  int times = 1;

  void operator()(Item /*item*/, Reduce<T> sum) const {
    for (int time = 0; time < times; ++time) sum.Sum(term);
  }
};

struct Pair {
  float x, y;
};

struct AddPairs {
  static Pair Identity() { return {}; }
  Pair operator()(Pair a, Pair b) const { return {a.x + b.x, a.y + b.y}; }
};

TEST_CASE("Small terms count behind a large one") {
  const Options options = OnEachKind();
  CAPTURE(options.provider);
  constexpr float kLarge = 1 << 25;
  constexpr int kCount = 300'001;
  float total = 0;
  Pair pair{};
  Strict(
      [](Item item, Reduce<float> sum, Reduce<Pair, AddPairs> both) {
        const float term = item.Index() == 0 ? kLarge : 1;
        sum.Sum(term);
        both.Combine({term, -term});
      },
      options)
      .GetResults(Shape{kCount}, total, pair);
  // Only the terms that one accumulator takes after the large one may be lost.
  for (const float sum : {total, pair.x, -pair.y}) CHECK(std::abs(sum - kLarge - kCount) < kCount * 0.01);
}

TEST_CASE("A sum of halves keeps counting") {
  Options options = OnEachKind();
  if (GENERATE(false, true)) options.progress = [](double) { return true; };
  for (const auto& [count, times] : {std::pair{2049, 1}, {60'000, 1}, {3, 20'000}, {999'999, 1}}) {
    CAPTURE(options.provider, count, times);
    const _Float16 term = count > 60'000 ? 0.05f : 1.0f;
    _Float16 total = 0;
    Strict(AddEach<_Float16>{term, times}, options).GetResults(Shape{count}, total);
    CHECK(std::abs(static_cast<double>(total) / (static_cast<double>(term) * count * times) - 1) < 0.01);
  }
}

TEST_CASE("A sum keeps subnormals and rounds to nearest whatever the caller has set") {
  const Options options = OnEachKind();
  CAPTURE(options.provider);
  const auto sum = [&](float term) {
    float total = term;
    Strict(AddEach<float>{term}, options).GetResults(Shape{99'999}, total);
    return std::bit_cast<int>(total);
  };
  const int nearest = sum(0.1f);
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);  // As linking with -ffast-math does.
#endif
  const int tiny = sum(std::bit_cast<float>(3)), rounded = sum(0.1f), mode = std::fegetround();
  std::fesetenv(&saved);
  CHECK(tiny == 300'000);
  CHECK(rounded == nearest);
  CHECK(mode == FE_UPWARD);
}

}  // namespace
}  // namespace pbricks::test
