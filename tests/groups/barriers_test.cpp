#include <array>
#include <numeric>

#include "tests/support/printed.hpp"
#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

using Ints = std::vector<int>;

bool IsCompiled() { return CurrentProvider() != "seq" && CurrentProvider() != "native"; }

TEST_CASE("Items know their place on three axes") {
  struct Place {
    int x, y, z, local_x, local_y, local_z, local, group_x, group_y, group_z, group, size, count;
    bool operator==(const Place&) const = default;
  };
  const auto brick = Strict([](GroupItem item, OutputStream<Place> out) {
    out.Write({item.X(), item.Y(), item.Z(), item.LocalX(), item.LocalY(), item.LocalZ(), item.LocalIndex(),
               item.GroupX(), item.GroupY(), item.GroupZ(), static_cast<int>(item.GroupIndex()),
               item.GroupSize(), static_cast<int>(item.GroupCount())});
  });
  const int width = GENERATE(5, 16);
  Stream<Place> places(Shape{2 * 2, 4 * 3, 3 * width});
  brick.GetResults(Groups{Shape{2, 4, 3}, Shape{2, 3, width}}, places);
  std::vector<Place> expected;
  for (int index = 0; index < places.Size(); ++index) {
    const int x = index % (3 * width);
    const int y = index / (3 * width) % 12;
    const int z = index / (3 * width) / 12;
    expected.push_back({x, y, z, x % width, y % 3, z % 2, (z % 2 * 3 + y % 3) * width + x % width, x / width,
                        y / 3, z / 2, (z / 2 * 4 + y / 3) * 3 + x / width, 6 * width, 24});
  }
  REQUIRE(places.ToVector() == expected);
}

TEST_CASE("A tiled matrix product has barriers in a loop") {
  constexpr int kSide = 48;
  const int tile = GENERATE(8, 16);
  const Ints values = Iota(std::size_t{kSide} * kSide, -1000);
  Stream<int> product(Shape{kSide, kSide});
  Strict([](GroupItem item, GroupArray<int> left, GroupArray<int> right, GatherStream<int> a,
            OutputStream<int> out) {
    const int x = item.LocalX();
    const int y = item.LocalY();
    int sum = 0;
    for (int start = 0; start < a.Width(); start += left.Width()) {
      left(y, x) = a(item.Y(), start + x);
      right(y, x) = a(start + y, item.X());
      item.Barrier();
      for (int k = 0; k < left.Width(); ++k) sum += left(y, k) * right(k, x);
      item.Barrier();
    }
    out.Write(sum);
  })
      .GetResults(Groups{Shape{kSide / tile, kSide / tile}, Shape{tile, tile}}, Shape{tile, tile},
                  Shape{tile, tile}, View(values, product.GetShape()), product);
  Ints expected(values.size());
  for (int i = 0; i < kSide * kSide; ++i) {
    for (int k = 0; k < kSide; ++k)
      expected[i] += values[i / kSide * kSide + k] * values[k * kSide + i % kSide];
  }
  REQUIRE(product.ToVector() == expected);
}

TEST_CASE("Groups take different branches and numbers of trips through barriers") {
  constexpr int kSize = 37;
  Ints out(std::size_t{5} * kSize, -1);
  Ints trips(out.size());
  for (int i = 0; i < std::ssize(trips); ++i) trips[i] = i / kSize;
  // The count comes from each item's own slot, so no analysis can know that the group agrees on it.
  Strict([](GroupItem item, GroupArray<int> ring, InputStream<int> count, OutputStream<int> o) {
    if (item.GroupX() == 4) return;
    int value = item.LocalIndex();
    for (int trip = 0; trip < count.Current(); ++trip) {
      if (trip == 1) continue;
      ring[item.LocalIndex()] = value;
      item.Barrier();
      value = ring[(item.LocalIndex() + 1) % item.GroupSize()];
      item.Barrier();
    }
    if (item.LocalIndex() % 2 == 0) o.Write(value);
  }).GetResults(Groups{Shape{5}, Shape{kSize}}, Shape{kSize}, trips, out);
  for (int i = 0; i < std::ssize(out); ++i) {
    const int turns = std::array{0, 1, 1, 2, -1}.at(i / kSize);
    REQUIRE(out[i] == (turns < 0 || i % kSize % 2 != 0 ? -1 : (i % kSize + turns) % kSize));
  }
}

TEST_CASE("Each item keeps its own array, and values of each type, across barriers") {
  std::vector<double> out(200);
  Strict([](GroupItem item, InputStream<int> in, OutputStream<double> o, int rounds) {
    std::array<int, 5> own{};
    const bool odd = in.Current() % 2 != 0;
    const auto small = static_cast<std::int8_t>(in.Current());
    const double half = in.Current() / 2.0;
    for (int round = 0; round < rounds; ++round) {
      own.at((in.Current() + round) % 5) += round;
      item.Barrier();
    }
    o.Write(own.at(in.Current() % 5) + (odd ? half : small));
  }).GetResults(Groups{Shape{2}, Shape{100}}, Iota(200), out, 11);
  for (int i = 0; i < 200; ++i) REQUIRE(out[i] == 15 + (i % 2 != 0 ? i / 2.0 : static_cast<std::int8_t>(i)));
}

TEST_CASE("A barrier orders a stream, and 32 KiB start zeroed in each of many groups") {
  constexpr int kGroups = 40;
  // Lavapipe has 32 KiB in all, and the reduction needs some.
  const int kibibytes = CurrentProvider() == "vulkan" ? 31 : 32;
  Ints scratch(std::size_t{kGroups} * 256);
  std::int64_t sum = 7;
  Strict([](GroupItem item, GroupArray<int> memory, ScatterStream<int> shared, Reduce<std::int64_t> total) {
    for (int slot = item.LocalIndex(); slot < memory.Size(); slot += item.GroupSize())
      shared[item.Index()] += ++memory[slot];
    item.Barrier();
    total.Sum(shared[item.Index() ^ 255] + memory[memory.Size() - 1 - item.LocalIndex()]);
  }).GetResults(Groups{Shape{kGroups}, Shape{256}}, Shape{256 * kibibytes}, scratch, sum);
  REQUIRE(sum == 7 + kGroups * 256 * (kibibytes + 1));
}

TEST_CASE("A fault ends its group wherever the others wait") {
  const auto brick = Strict([](GroupItem item, GatherStream<int> table, Reduce<int> count, int bad_trip) {
    // Without the faulty item's vote, the others would go round for ever.
    for (int trip = 0;; ++trip) {
      const int step = table[item.Index() == 170 && trip == bad_trip ? 99 : 0];
      if (item.Sum(trip >= 3 ? step : 0) == item.GroupSize()) break;
    }
    count.Sum(1);
  });
  const Groups groups{Shape{3}, Shape{100}};
  int count = 5;
  for (const int bad_trip : {0, 2}) {
    const auto error = Thrown<KernelError>([&] { brick.GetResults(groups, Ints{1}, count, bad_trip); });
    CHECK(error.Index() == 170);
    CHECK(Contains(error.what(), "index 99"));
    CHECK(count == 5);
  }
  brick.GetResults(groups, Ints{1}, count, -1);
  REQUIRE(count == 305);
}

TEST_CASE("A lane that has faulted passes no value to the others") {
  const auto brick = Strict([](GroupItem item, GatherStream<int> table, OutputStream<int> out) {
    const int slot = table[item.Index() == 1 ? -5 : 0] - 1000;
    out.Write(table[item.SubGroup().ShuffleDown(slot + 1000, 1) - 1000 + slot]);
  });
  Ints out(64);
  const auto error =
      Thrown<KernelError>([&] { brick.GetResults(Groups{Shape{1}, Shape{64}}, Ints{1000}, out); });
  REQUIRE(error.Index() == 1);
}

TEST_CASE("A barrier that part of a group misses is an error on the host") {
  if (IsCompiled() && CurrentProvider() != "cpu") {
    SUCCEED("a GPU does not look for it");
    return;
  }
  Ints out(128);
  const auto brick = Strict([](GroupItem item, OutputStream<int> o) {
    if (item.Index() >= 100) return;
    item.Barrier();
    o.Write(1);
  });
  const auto error = Thrown<KernelError>([&] { brick.GetResults(Groups{Shape{2}, Shape{64}}, out); });
  CHECK(error.Index() == (IsCompiled() ? 64 : 100));
  CHECK(Contains(error.what(), "barrier"));
}

TEST_CASE("A group too large for the device falls back with the reason") {
  if (!IsCompiled()) {
    SUCCEED("native code is the last resort");
    return;
  }
  const auto kernel = [](GroupItem item, GroupArray<int> memory, OutputStream<int> out) {
    out.Write(item.GroupSize() + memory[item.LocalIndex() % memory.Size()]);
  };
  const auto [items, slots, reason] =
      GENERATE(table<int, int, std::string>({{70'000, 1, "70000 items"}, {4, 5 << 20, "group memory"}}));
  const Groups groups{Shape{1}, Shape{items}};
  const Shape memory{slots};
  Ints out(items);
  CHECK(Contains(Thrown<ProviderError>([&] { Strict(kernel).GetResults(groups, memory, out); }).what(),
                 reason));
  CHECK(Contains(GpuBrick(kernel).GetResults(groups, memory, out).fallback_reason, reason));
  REQUIRE(out == Ints(items, items));
}

TEST_CASE("Groups must fit their data") {
  const auto brick = Strict([](GroupItem item, OutputStream<int> out) { out.Write(item.LocalX()); });
  Ints out(8);
  CHECK_THROWS_AS(brick.GetResults(Groups{Shape{3}, Shape{4}}, out), ArgumentError);
  CHECK_THROWS_AS(brick.GetResults(Groups{Shape{1, 2}, Shape{4}}, out), ArgumentError);
  CHECK_THROWS_AS(brick.GetResults(Groups{Shape{8}, Shape{0}}, out), ArgumentError);
  Ints none;
  CHECK_NOTHROW(brick.GetResults(Groups{Shape{0}, Shape{4}}, none));
}

TEST_CASE("More rows of groups than a GPU's grid has") {
  constexpr int kRows = 66'001;
  std::vector<std::uint8_t> out(std::size_t{kRows} * 3);
  Strict([](GroupItem item, OutputStream<std::uint8_t> o) {
    o.Write(static_cast<std::uint8_t>(item.GroupY() + item.LocalY()));
  }).GetResults(Groups{Shape{kRows, 1}, Shape{3, 1}}, View(out, Shape{kRows * 3, 1}));
  int wrong = 0;
  for (int i = 0; i < kRows * 3; ++i) wrong += out[i] != static_cast<std::uint8_t>(i / 3 + i % 3) ? 1 : 0;
  REQUIRE(wrong == 0);
}

TEST_CASE("Items print on both sides of a barrier") {
  const std::string text = Printed([] {
    Strict([](GroupItem item) {
      if (item.Index() == 5) std::printf("before %d\n", item.LocalIndex());
      item.Barrier();
      if (item.Index() == 6) std::printf("after %d\n", item.GroupX());
    }).GetResults(Groups{Shape{2}, Shape{4}});
  });
  REQUIRE(text == "before 1\nafter 1\n");
}

}  // namespace
}  // namespace pbricks::test
