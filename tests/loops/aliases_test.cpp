// Within an element, reads and writes happen as written, whatever names the memory has.
#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <thread>

#include "tests/loops/support.hpp"

namespace pbricks::test {
namespace {

int shared_total = 0;

TEST_CASE("three pointers may be equal or apart in any way") {
  constexpr int kCount = 100;
  for (int choice = 0; choice < 27; ++choice) {
    const auto body_on = [choice](Ints& pool) {
      const auto at = [&](int digit) { return pool.data() + std::ptrdiff_t{choice / digit % 3} * kCount; };
      return [a = at(1), b = at(3), c = at(9)](int i) {
        const int before = c[i];
        a[i] += 3;
        b[i] *= 2;
        c[i] = a[i] - before + c[i];
      };
    };
    Ints actual = Iota(std::size_t{3} * kCount);
    Ints expected = actual;
    Loop(kCount, body_on(actual));
    for (int i = 0; i < kCount; ++i) body_on(expected)(i);
    REQUIRE(actual == expected);
  }
}

TEST_CASE("a vector may also be reached as bytes, by a span, or from inside another") {
  std::vector<Ints> rows(3, Ints(64, 1));
  Ints& row = rows[1];
  const Ints which(64, 1);
  auto* bytes = reinterpret_cast<unsigned char*>(row.data());
  Loop(64, [&, span = std::span(row)](int i) {
    row[i] = 2;
    bytes[4 * i + 1] = static_cast<unsigned char>(span[i]);
    rows[which[i]][i] += 5;
    rows[0][i] = row[i];
  });
  CHECK(rows == std::vector{Ints(64, 519), Ints(64, 519), Ints(64, 1)});
}

TEST_CASE("one Stream may have two names") {
  Stream<int> first(Shape{50}, 1);
  Stream<int> second(Shape{50}, 1);
  const auto update = [](Stream<int>& a, Stream<int>& b) {
    Loop(50, [&](int i) { a[i] += 1, b[i] *= 3, a[i] += b[i]; });
  };
  update(first, second);
  update(second, second);
  CHECK(std::pair(first[9], second[9]) == std::pair(5, 24));
}

TEST_CASE("an element reads back a variable that it wrote under another name") {
  Ints values(40);
  Ints seen(40);
  const int& watched = values[17];
  Loop(40, [&](int i) {
    values[i] = i;
    if (i == 17) seen[i] = watched;
  });
  CHECK(seen[17] == 17);

  const Ints order = Iota(40);
  int* total = &shared_total;
  Compiled(1, [&](int i) {
    total[order[i]] = 6;
    seen[i] = shared_total;
  });
  CHECK(seen[0] == 6);
}

TEST_CASE("an element may change the limit of a loop that only it runs") {
  const Ints order(8);
  Ints trips(8);
  int limit = 0;
  int* alias = &limit;
  const auto count = [&](int i) {
    for (int k = 0; k < limit; ++k) alias[order[i]] = 5, ++trips[i];
  };
  limit = 1;
  Compiled(1, count);
  limit = 1;
  Compiled(8, [&](int i) {
    if (i == 3) count(i);
  });
  CHECK(trips == Ints{5, 0, 0, 5, 0, 0, 0, 0});
}

TEST_CASE("an element follows a pointer that it has changed") {
  Ints first(4);
  Ints second(4);
  int* cursor = first.data();
  int** alias = &cursor;
  Compiled(4, [&](int i) {
    if (i != 2) return;
    *alias = second.data();
    cursor[i] = 9;
  });
  CHECK(std::tuple(first[2], second[2], cursor) == std::tuple(0, 9, second.data()));
}

TEST_CASE("rows of a vector of vectors may be the same, and a table of pointers may hold their targets") {
  constexpr int kRows = 70, kWidth = 131;
  std::vector<std::vector<double>> rows(kRows, std::vector<double>(kWidth, 1));
  const auto& same = rows;
  Loop(kRows, [&](int j) {
    for (int i = 1; i < kWidth; ++i) rows[j][i] += same[j][i - 1];
  });
  CHECK(rows[kRows - 1][kWidth - 1] == kWidth);

  struct Cell {
    double* left;
    double* right;
    double value;
  };
  std::vector<Cell> cells(kRows);
  for (Cell& cell : cells) cell = {&cell.value, &cell.value, 1};
  std::vector<double> seen(kRows);
  Compiled(kRows, [&](int j) {
    const double before = cells[j].value;
    *(j % 2 == 0 ? cells[j].left : cells[j].right) = before + j;
    seen[j] = cells[j].value;
  });
  CHECK(seen[kRows - 1] == kRows);
}

TEST_CASE("a copy of a global keeps the old value") {
  static std::array<int, 40> table;
  table.fill(1);
  int old = 0;
  const int at = table[0];
  Loop(1, [&](int) {
    const std::array<int, 40> copy = table;
    table[at] = 5;
    old = copy[at];
  });
  CHECK(std::pair(old, table[1]) == std::pair(1, 5));
}

TEST_CASE("two loops on cpu may count into one vector at the same time") {
  constexpr int kCount = 1 << 20, kRounds = 8;
  Ints bins(64);
  const auto count = [&] {
    for (int round = 0; round < kRounds; ++round) {
      ForEach({.provider = "cpu"}, kCount,
              [&](int i) { std::atomic_ref(bins[i / 3 % 64]).fetch_add(1, std::memory_order_relaxed); });
    }
  };
  std::thread other(count);
  count();
  other.join();
  CHECK(std::accumulate(bins.begin(), bins.end(), 0) == 2 * kRounds * kCount);
}

TEST_CASE("bytes between those that a loop writes keep what another thread gives them") {
  struct Record {
    std::uint8_t mine = 0;
    std::uint8_t theirs = 0;
  };
  std::vector<Record> records(2000);
  int changes = 0;
  // The callback runs when a device has its copy, and before that is written back.
  const auto meddle = [&](double) {
    for (Record& record : records) ++record.theirs;
    return ++changes > 0;
  };
  ForEach({.allow_fallback = false, .progress = meddle}, 2000, [&](int i) { records[i].mine = 7; });
  REQUIRE(changes > 0);
  for (const Record record : records)
    REQUIRE(std::pair<int, int>(record.mine, record.theirs) == std::pair(7, changes));
}

TEST_CASE("a loop that faults changes nothing that it did not write") {
  const Ints table(100, 1);
  Ints out(5000, -1);
  Stream<int> stream(Shape{5000}, -1);
  CHECK_THROWS_AS(Loop(5000, [&](int i) { stream[i] = out[i] = table[i]; }), KernelError);
  CHECK(Ints(out.begin() + 100, out.end()) == Ints(4900, -1));
  CHECK(std::ranges::count(stream.Read(100, 4900), -1) == 4900);
}

TEST_CASE("a loop is cut to fit a device") {
  constexpr int kCount = 1 << 17;
  const Ints in = Iota(kCount + 2);
  Ints out(kCount);
  const Report report = ForEach({.allow_fallback = false, .memory_limit = 1 << 18}, kCount,
                                [middle = &in[1], &out](int i) { out[i] += middle[i - 1] + middle[i + 1]; });
  CHECK((report.tasks > 1 || !IsOnDevice()));
  for (int i = 0; i < kCount; i += 97) REQUIRE(out[i] == 2 * i + 2);
}

}  // namespace
}  // namespace pbricks::test
