#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <span>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

template <class T>
struct Collected {
  T sum, least, most, inclusive, exclusive, third;
  bool operator==(const Collected&) const = default;
};

/// Small whole numbers, so that floating sums are exact in any order.
template <class T>
T ValueOf(int index) {
  return static_cast<T>((index * 37 + 11) % 101 - (std::is_floating_point_v<T> ? 50 : 40));
}

template <class T>
void RequireCollectives(const Groups& groups) {
  const int size = static_cast<int>(groups.size.Size());
  std::vector<Collected<T>> results(groups.count.Size() * size);
  Strict([](GroupItem item, ScatterStream<Collected<T>> out) {
    const int number = static_cast<int>(item.GroupIndex()) * item.GroupSize() + item.LocalIndex();
    const T value = ValueOf<T>(number);
    const Collected<T> collected{item.Sum(value),          item.Min(value),
                                 item.Max(value),          item.InclusiveSum(value),
                                 item.ExclusiveSum(value), item.Broadcast(value, item.GroupSize() / 3)};
    out[number] = collected;
  }).GetResults(groups, results);
  std::vector<Collected<T>> expected(results.size());
  for (int first = 0; first < std::ssize(results); first += size) {
    Collected<T> all{0, ValueOf<T>(first), ValueOf<T>(first), 0, 0, ValueOf<T>(first + size / 3)};
    for (int i = first; i < first + size; ++i) {
      expected[i].exclusive = all.sum;
      expected[i].inclusive = all.sum = static_cast<T>(all.sum + ValueOf<T>(i));
      all.least = std::min(all.least, ValueOf<T>(i));
      all.most = std::max(all.most, ValueOf<T>(i));
    }
    for (Collected<T>& one : std::span(expected).subspan(first, size))
      one = {all.sum, all.least, all.most, one.inclusive, one.exclusive, all.third};
  }
  CAPTURE(size, sizeof(T));
  REQUIRE((results == expected));
}

TEST_CASE("Collectives work on every kind of number") {
  RequireCollectives<std::int8_t>({Shape{2}, Shape{70}});
  RequireCollectives<std::uint16_t>({Shape{2}, Shape{64}});
  RequireCollectives<std::int64_t>({Shape{2}, Shape{96}});
  RequireCollectives<std::uint32_t>({Shape{2}, Shape{33}});
  RequireCollectives<double>({Shape{2}, Shape{45}});
}

TEST_CASE("Collectives work in groups of any shape") {
  RequireCollectives<float>({Shape{3}, Shape{1}});
  RequireCollectives<float>({Shape{2, 1, 2}, Shape{3, 5, 7}});
  RequireCollectives<float>({Shape{2, 2}, Shape{16, 16}});
  const std::string provider = CurrentProvider();
  if (provider == "cpu" || provider == "seq" || provider == "cuda") {
    RequireCollectives<float>({Shape{2}, Shape{1000}});
    RequireCollectives<float>({Shape{2}, Shape{1024}});
  }
}

TEST_CASE("Every item adds to a reduction on both sides of a barrier") {
  int total = 0;
  float half = 0;
  Strict([](GroupItem item, Reduce<int> count, Reduce<float> sum) {
    count.Sum(1);
    item.Barrier();
    count.Sum(2);
    sum.Sum(0.5F);
  }).GetResults(Groups{Shape{7}, Shape{24}}, total, half);
  CHECK(total == 3 * 7 * 24);
  CHECK(half == 7 * 12);
}

TEST_CASE("A NaN wins a minimum, and the first exclusive sum is a plain zero") {
  std::vector<float> values(80, -0.0F);
  values[77] = std::numeric_limits<float>::quiet_NaN();
  std::vector<std::array<float, 2>> out(80);
  Strict([](GroupItem item, InputStream<float> in, OutputStream<std::array<float, 2>> o) {
    o.Write({item.Min(in.Current()), item.ExclusiveSum(in.Current())});
  }).GetResults(Groups{Shape{2}, Shape{40}}, values, out);
  CHECK(std::signbit(out[0][0]));
  CHECK(std::isnan(out[40][0]));
  CHECK(!std::signbit(out[0][1]));
  CHECK(std::signbit(out[39][1]));
}

TEST_CASE("Votes end a loop, and each collective is a barrier") {
  std::vector<int> labels(150);
  Strict([](GroupItem item, GroupArray<int> label, OutputStream<int> out) {
    const int own = item.LocalIndex();
    label[own] = own;
    int trips = 0;
    for (bool changed = true; item.Any(changed); ++trips) {
      const int lower = label[own % 10 == 0 ? own : own - 1];
      changed = !item.All(lower == label[own]);
      label[own] = lower;
    }
    out.Write(label[own] + 100 * trips + 10'000 * item.ExclusiveSum(own % 2 == 0));
  }).GetResults(Groups{Shape{3}, Shape{50}}, Shape{50}, labels);
  for (int i = 0; i < 150; ++i) REQUIRE(labels[i] == i % 50 / 10 * 10 + 1000 + 10'000 * ((i % 50 + 1) / 2));
}

TEST_CASE("A broadcast repeats in a loop, takes a struct, and may name another item for each") {
  using Triple = std::array<int, 3>;
  const auto brick = Strict([](GroupItem item, OutputStream<Triple> out, int count) {
    int sum = 0;
    for (int source = 0; source < count; ++source) sum += item.Broadcast(item.X() + source, source);
    out.Write(item.Broadcast(Triple{item.X(), -item.X(), sum}, item.GroupSize() - 1 - item.LocalIndex()));
  });
  std::vector<Triple> out(128);
  const Groups groups{Shape{2}, Shape{64}};
  brick.GetResults(groups, out, 64);
  for (int i = 0; i < 128; ++i) REQUIRE(out[i] == Triple{i ^ 63, -(i ^ 63), 64 * 63 + i / 64 * 64 * 64});
  CHECK(Contains(Thrown<KernelError>([&] { brick.GetResults(groups, out, 65); }).what(), "local index 64"));
}

TEST_CASE("Sub-groups exchange values, in a short one and in a branch too") {
  struct Seen {
    int size, lane, up, leader;
    double down;
    std::uint64_t votes;
  };
  const int count = GENERATE(128, 77);
  std::vector<Seen> seen(std::size_t{2} * count);
  Strict([](GroupItem item, OutputStream<Seen> out) {
    const SubGroup lanes = item.SubGroup();
    const int x = item.X();
    const bool is_even = item.LocalIndex() / lanes.Size() % 2 == 0;
    const int leader = is_even ? lanes.Shuffle(x, 0) : -1;
    item.Barrier();
    out.Write({lanes.Size(), lanes.Lane(), lanes.ShuffleUp(x, 2), leader, lanes.ShuffleDown(x + 0.5, 3),
               lanes.Ballot(x % 3 == 0)});
  }).GetResults(Groups{Shape{2}, Shape{count}}, seen);
  const int size = seen[0].size;
  // A run that asks for sub-groups must not pass because the device's self-test has turned them off.
  if (const char* requested = std::getenv("PBRICKS_SUB_GROUP")) REQUIRE(std::to_string(size) == requested);
  for (int x = 0; x < 2 * count; ++x) {
    const int lane = x % count % size;
    const int members = std::min(size, count - (x % count - lane));
    std::uint64_t votes = 0;
    for (int other = 0; other < members; ++other)
      votes |= std::uint64_t{(x - lane + other) % 3 == 0} << other;
    CAPTURE(x, size);
    REQUIRE(seen[x].size == size);
    REQUIRE(seen[x].lane == lane);
    REQUIRE(seen[x].up == (lane >= 2 ? x - 2 : x));
    REQUIRE(seen[x].down == (lane + 3 < members ? x + 3.5 : x + 0.5));
    REQUIRE(seen[x].leader == (x % count / size % 2 == 0 ? x - lane : -1));
    REQUIRE(seen[x].votes == votes);
  }
}

TEST_CASE("A lane outside the sub-group is an error") {
  std::vector<int> out(64);
  const auto brick = Strict([](GroupItem item, OutputStream<int> o) {
    o.Write(item.SubGroup().Shuffle(1, item.X() == 9 ? item.SubGroup().Size() : 0));
  });
  REQUIRE(Thrown<KernelError>([&] { brick.GetResults(Groups{Shape{1}, Shape{64}}, out); }).Index() == 9);
}

}  // namespace
}  // namespace pbricks::test
