#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "tests/algorithms/support.hpp"

namespace pbricks::test {
namespace {

template <class T>
bool SameBits(const Stream<T>& found, const std::vector<T>& expected) {
  return std::ranges::equal(std::as_bytes(found.Read()), std::as_bytes(std::span(expected)));
}

/// `sort` takes the keys and their positions, which show whether it is stable.
template <class K, class Less, class Sorter>
void CheckSortByKey(const std::vector<K>& input, const Less& less, const Sorter& sort) {
  CAPTURE(input.size());
  std::vector<int> order = Iota(input.size());
  Stream<K> keys(input);
  Stream<int> positions(order);
  CHECK(sort(keys, positions).provider == CurrentProvider());
  std::ranges::sort(
      order, [&](int a, int b) { return less(input[a], input[b]) || (!less(input[b], input[a]) && a < b); });
  std::vector<K> expected;
  for (const int position : order) expected.push_back(input[position]);
  CHECK((positions.ToVector() == order));
  CHECK(SameBits(keys, expected));
}

TEST_CASE("Sort orders integers of any sign, at any length") {
  for (const std::int64_t length : {0, 1, 2, 255, 4096, 4097, 40'001}) {
    CAPTURE(length);
    auto values = Generate(length, [](std::uint64_t bits) { return static_cast<int>(bits) >> (bits >> 59); });
    Stream<int> keys(values);
    CHECK(Sort(keys, kStrict).provider == CurrentProvider());
    std::ranges::sort(values);
    CHECK(SameBits(keys, values));
    Sort(keys, std::greater<>{}, kStrict);
    std::ranges::reverse(values);
    CHECK(SameBits(keys, values));
  }
}

TEST_CASE("SortByKey is stable on floats, takes the zeros as equal and puts NaNs last") {
  using Limits = std::numeric_limits<double>;
  const std::vector<double> special{
      0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, Limits::denorm_min(), Limits::lowest()};
  const auto keys = Generate(2700, [&](std::uint64_t bits) {
    return bits % 4 == 0 ? special[bits >> 61] : (static_cast<double>(bits % 1001) - 500) / 7;
  });
  CheckSortByKey(
      keys, [](double a, double b) { return !std::isnan(a) && (std::isnan(b) || a < b); },
      [](auto&... streams) { return SortByKey(streams..., kStrict); });
  CheckSortByKey(
      keys, [](double a, double b) { return !std::isnan(a) && (std::isnan(b) || a > b); },
      [](auto&... streams) { return SortByKey(streams..., std::greater<>{}, kStrict); });
}

TEST_CASE("The radix sort of devices is stable across tiles") {
  const auto keys =
      Generate(4500, [](std::uint64_t bits) { return static_cast<std::uint8_t>(bits | bits >> 8); });
  CheckSortByKey(keys, std::less<>{},
                 [](auto&... streams) { return detail::Sort(AsOnDevice(), std::less<>{}, streams...); });
}

TEST_CASE("SortByKey is stable under any order") {
  struct Word {
    char letters[3];
  };
  const auto less = [](const Word& a, const Word& b) { return a.letters[1] < b.letters[1]; };
  for (const std::int64_t length : {0, 2, 9, 512, 1501}) {
    const auto words = Generate(length, [](std::uint64_t bits) {
      return Word{{static_cast<char>(bits), static_cast<char>(bits >> 59), 'x'}};
    });
    CheckSortByKey(words, less, [&](auto&... streams) { return SortByKey(streams..., less, kStrict); });
  }
}

TEST_CASE("A comparison that faults loses no key") {
  const auto less = [](int a, int b) {
    if (std::abs(a - b) > 100) throw std::domain_error("too far apart");
    return a > b;
  };
  Stream<int> keys(Iota(1000));
  CHECK_THROWS_AS(Sort(keys, less, kStrict), KernelError);
  CHECK(std::ranges::is_permutation(keys.Read(), Iota(1000)));
}

TEST_CASE("SortByKey refuses values that do not match the keys") {
  Stream<int> keys(std::vector{3, 1, 2}), values(Shape{2});
  RequireRefused("SortByKey: the stream of values has shape {2}, and needs {3}",
                 [&] { SortByKey(keys, values); });
  RequireRefused("SortByKey: the values are also the keys", [&] { SortByKey(keys, keys); });
  CHECK(keys.ToVector() == std::vector{3, 1, 2});
}

TEST_CASE("NaNs lose no key in the merge sort") {
  const auto halves = Generate(5000, [](std::uint64_t bits) {
    return static_cast<_Float16>(bits % 3 == 0 ? NAN : static_cast<float>(bits % 1000));
  });
  const auto is_number = [](_Float16 key) { return !std::isnan(static_cast<float>(key)); };
  Stream<_Float16> keys(halves);
  Stream<int> order(Iota(halves.size()));
  SortByKey(keys, order, kStrict);
  std::vector<int> expected = Iota(halves.size());
  const auto rank = [&](int index) {
    return is_number(halves[index]) ? static_cast<float>(halves[index]) : INFINITY;
  };
  std::ranges::sort(expected, {}, [&](int index) { return std::pair(rank(index), index); });
  CHECK(order.ToVector() == expected);

  keys = Stream<_Float16>(halves);
  CHECK_THROWS_AS(
      SortByKey(keys, order, [](_Float16 a, _Float16 b) { return a < b; }, kStrict), ArgumentError);
  std::ranges::sort(order.Edit());
  CHECK(order.ToVector() == Iota(halves.size()));
}

}  // namespace
}  // namespace pbricks::test
