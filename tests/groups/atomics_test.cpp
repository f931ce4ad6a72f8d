#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

template <class T>
using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
T ValueOf(std::int64_t index) {
  return static_cast<T>(index * 29 % 83 - 30);
}

/// Slots 0 to 7 take one operation each. Exchanges pass values on, so slot 8 adds up what they gave.
template <class T, class Slots>
void UpdateEach(const Slots& slots, T value) {
  slots.AtomicAdd(0, value);
  slots.AtomicMin(1, value);
  slots.AtomicMax(2, value);
  slots.AtomicAnd(3, value);
  slots.AtomicOr(4, value);
  slots.AtomicXor(5, value);
  slots.AtomicAdd(8, slots.AtomicExchange(6, value));
  for (T guess = 0;;) {
    const T found = slots.AtomicCompareExchange(7, guess, guess + 1);
    if (found == guess) break;
    guess = found;
  }
}

template <class T>
void RequireUpdated(const std::vector<T>& slots, int count) {
  std::array<T, 3> numbers{};
  std::array<Word<T>, 3> bits{};
  for (int index = 0; index < count; ++index) {
    const T value = ValueOf<T>(index);
    const auto word = std::bit_cast<Word<T>>(value);
    numbers = {numbers[0] + value, std::min(numbers[1], value), std::max(numbers[2], value)};
    bits = {bits[0] & word, bits[1] | word, bits[2] ^ word};
  }
  for (int i = 0; i < 3; ++i) {
    CHECK(slots[i] == numbers.at(i));
    CHECK(std::bit_cast<Word<T>>(slots[3 + i]) == bits.at(i));
  }
  CHECK(slots[6] + slots[8] == numbers[0]);
  CHECK(slots[7] == static_cast<T>(count));
}

TEMPLATE_TEST_CASE("Each atomic works on a stream and a group array", "", int, std::uint64_t, float, double) {
  using T = TestType;
  std::vector<T> global(9);
  std::vector<T> of_group(9);
  Strict([](GroupItem item, GroupArray<T> shared, ScatterStream<T> stream, ScatterStream<T> copy) {
    UpdateEach(stream, ValueOf<T>(item.Index()));
    UpdateEach(shared, ValueOf<T>(item.LocalIndex()));
    item.Barrier();
    if (item.GroupX() == 2 && item.LocalIndex() < 9) copy[item.LocalIndex()] = shared[item.LocalIndex()];
  }).GetResults(Groups{Shape{5}, Shape{100}}, Shape{9}, global, of_group);
  RequireUpdated(global, 500);
  RequireUpdated(of_group, 100);
}

TEST_CASE("Minima and maxima heed the sign, and And keeps bits") {
  std::vector<unsigned> narrow{5, 5, 0xff};
  std::vector<std::int64_t> wide{5, 5};
  Strict([](Item item, ScatterStream<unsigned> u, ScatterStream<std::int64_t> s) {
    u.AtomicMin(0, item.X() - 3);
    u.AtomicMax(1, item.X() - 3);
    u.AtomicAnd(2, ~(1U << item.X()));
    s.AtomicMin(0, item.X() - 3);
    s.AtomicMax(1, item.X() - 3);
  }).GetResults(Shape{3}, narrow, wide);
  CHECK(narrow == std::vector<unsigned>{5, ~0U, 0xf8});
  CHECK(wide == std::vector<std::int64_t>{-3, 5});
}

TEST_CASE("Floating addition keeps subnormals") {
  constexpr float kLeast = std::numeric_limits<float>::denorm_min();
  std::vector<float> sums{kLeast, kLeast, kLeast};
  Strict([](InputStream<float> in, ScatterStream<float> s) {
    s.AtomicAdd(in.Index() % 3, in.Current());
  }).GetResults(std::vector{kLeast, 0.0F, 1.0F, kLeast, 0.0F, 1.0F}, sums);
  REQUIRE(sums == std::vector{3 * kLeast, kLeast, 2.0F});
}

/// Large enough to be specialised at once, and to fill any GPU with tiles. No tile divides it.
constexpr int kMany = (1 << 20) + 77;

std::vector<int> Bins(int count) {
  std::vector<int> bins(kMany);
  for (int i = 0; i < kMany; ++i) bins[i] = static_cast<int>(std::uint64_t{2654435761} * i % 4093 % count);
  return bins;
}

TEST_CASE("Tables and counters that teams update apart come out whole") {
  const std::vector<int> values = Bins(250);
  std::vector<int> counts(256, 3);
  std::vector<float> highest(7, -1);
  std::vector<std::int64_t> totals{10, 20, 30};
  Strict([](InputStream<int> in, ScatterStream<int> count, ScatterStream<float> high,
            ScatterStream<std::int64_t> total) {
    count.AtomicAdd(in.Current(), 1);
    high.AtomicMax(in.Current() % 6, static_cast<float>(in.Current()));
    if (in.Current() < 100) total.AtomicAdd(2, in.Current());
    total.AtomicAdd(0, 1);
  }).GetResults(values, counts, highest, totals);
  std::vector<int> expected(256, 3);
  std::int64_t low_sum = 30;
  for (const int value : values) {
    ++expected[value];
    low_sum += value < 100 ? value : 0;
  }
  CHECK(counts == expected);
  CHECK(highest == std::vector<float>{246, 247, 248, 249, 244, 245, -1});
  CHECK(totals == std::vector<std::int64_t>{10 + kMany, 20, low_sum});
}

TEST_CASE("A histogram names the first element that has no bin") {
  std::vector<int> values = Bins(256);
  values[500'003] = 256;
  values[500'001] = -1;
  values[900'000] = 1 << 30;
  std::vector<int> counts(256);
  const auto brick =
      Strict([](InputStream<int> in, ScatterStream<int> count) { count.AtomicAdd(in.Current(), 1); });
  const auto error = Thrown<KernelError>([&] { brick.GetResults(values, counts); });
  CHECK(error.Index() == 500'001);
  CHECK(Contains(error.what(), "index -1"));
}

TEST_CASE("Groups update a table and a counter beside a floating sum") {
  constexpr int kItems = 1 << 16;
  std::vector<int> counts(10);
  std::vector<unsigned> seen(1);
  double sum = 0;
  Strict([](GroupItem item, ScatterStream<int> count, ScatterStream<unsigned> bits, Reduce<double> total) {
    for (int k = 0; k < 10; ++k) count.AtomicAdd((item.Index() + k) % 10, k);
    bits.AtomicOr(0, 1U << item.GroupX() % 20);
    total.Sum(item.Broadcast(0.5, 3));
  }).GetResults(Groups{Shape{kItems / 64}, Shape{64}}, counts, seen, sum);
  std::vector<int> expected(10);
  for (int i = 0; i < kItems * 10; ++i) expected[(i / 10 + i % 10) % 10] += i % 10;
  CHECK(counts == expected);
  CHECK(seen[0] == 0xfffff);
  CHECK(sum == kItems * 0.5);
}

TEST_CASE("An atomic whose result is used hands out each ticket once") {
  std::vector<int> next(1);
  std::vector<int> tickets(5000);
  Strict([](OutputStream<int> out, ScatterStream<int> counter) {
    out.Write(counter.AtomicAdd(0, 1));
  }).GetResults(tickets, next);
  std::ranges::sort(tickets);
  REQUIRE(tickets == Iota(5000));
}

TEST_CASE("A histogram that also changes its input in place keeps its fault") {
  Stream<int> values(Shape{1 << 22}, 8), counts(Shape{256});
  values.Edit()[1001] = 300;
  const auto halve = Strict([](InputStream<int> in, OutputStream<int> out, ScatterStream<int> count) {
    const int value = in.Current();
    out.Write(value / 2);
    count.AtomicAdd(value, 1);
  });
  CHECK(Thrown<KernelError>([&] { halve.GetResults(values, values, counts); }).Index() == 1001);
}

}  // namespace
}  // namespace pbricks::test
