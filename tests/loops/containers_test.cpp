// The ways in which a loop reaches the program's memory.
#include <algorithm>
#include <array>
#include <cstring>
#include <list>
#include <memory>
#include <memory_resource>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <variant>

#include "tests/loops/support.hpp"
#include "tests/support/pages.hpp"

namespace pbricks::test {
namespace {

Ints global_vector;
int global_array[64];  // NOLINT(*-avoid-c-arrays)
int global_scale = 1;

int Sum(std::span<const int> values) { return std::accumulate(values.begin(), values.end(), 0); }

TEST_CASE("vectors, spans, arrays and pointers are read and written") {
  constexpr int kCount = 37;
  const Ints source = Iota(kCount, 1);
  std::pmr::vector<int> other(kCount);
  std::array<int, kCount> array{};
  const auto owned = std::make_unique<int[]>(kCount);  // NOLINT(*-avoid-c-arrays)
  Ints backing(kCount);
  const std::span<int> span(backing);
  const std::span<const int, kCount> fixed(source);
  Loop(kCount, [&, span, fixed](int i) {
    other[i] = source.at(i) + source.back();
    array[i] = fixed[kCount - 1 - i];
    owned[i] = *(source.begin() + i) * static_cast<int>(source.size());
    span[i] = Sum(std::span(source).first(i));
  });
  for (int i = 0; i < kCount; ++i)
    REQUIRE(std::tuple(other[i], array[i], owned[i], backing[i]) ==
            std::tuple(i + 38, kCount - i, (i + 1) * kCount, i * (i + 1) / 2));
}

TEST_CASE("globals and members are found anew at each call") {
  struct Model {
    Ints cells;
    int table[4] = {3, 5, 7, 9};  // NOLINT(*-avoid-c-arrays)
    int& At(int i) { return cells[i]; }
    void Step() {
      Loop(cells.size(),
           [this](int i) { At(i) += global_scale * table[global_vector[i] % 4] + (global_array[i]++); });
    }
  } model;
  for (int round = 1; round <= 3; ++round) {
    model.cells.resize(std::size_t{20} * round);
    global_vector = Iota(model.cells.size());
    global_scale = round;
    model.Step();
  }
  CHECK(std::tuple(model.cells[1], model.cells[22], model.cells[59]) == std::tuple(33, 36, 27));
  CHECK(global_array[0] + global_array[63] == 3);
}

TEST_CASE("a pointer may be chosen among several") {
  Ints even(40, 1);
  Ints odd(40, 2);
  struct Pair {
    Ints first = Ints(40, 10);
    Ints second = Ints(40, 20);
  } pair;
  for (const bool flips : {false, true}) {
    Loop(40, [&, a = even.data(), b = odd.data()](int i) {
      const int limit = 15;
      (i % 2 == 0 ? a : b)[i] += std::min(limit, (flips ? pair.first : pair.second)[i]);
    });
  }
  CHECK(std::tuple(even[0], even[1], odd[0], odd[1]) == std::tuple(26, 1, 2, 27));
}

TEST_CASE("a Stream may be chosen among several") {
  Stream<int> even(Shape{9}), odd(Shape{5});
  for (const bool is_odd : {false, true, true}) Loop(5, [&](int i) { (is_odd ? odd : even)[i] += i; });
  CHECK(std::pair(even[4], odd[4]) == std::pair(4, 8));
}

TEST_CASE("a Stream may be iterated, or used as a span") {
  const Stream<int> table(Iota(7, 1));
  const Stream<int> none;
  Stream<int> sums(Shape{5});
  Loop(5, [&](int i) {
    for (const int value : table) sums[i] += i * value;
    for (const int value : none) sums[i] += value;
  });
  CHECK(sums.ToVector() == Ints{0, 28, 56, 84, 112});

  Loop(5, [&](int i) {
    const std::span<const int> window = table.Read(i, 3);
    sums.Edit()[i] = std::accumulate(window.begin(), window.end(), 0) + 100 * table.Read().back();
    sums.Edit(i, 1)[0] += 1000 * static_cast<int>(std::ranges::lower_bound(table, i) - table.begin());
  });
  CHECK(sums.ToVector() == Ints{706, 709, 1712, 2715, 3718});

  const auto past_end = [&] { Loop(5, [&](int i) { sums[i] = table.Read(2 * i, 2)[0]; }); };
  CHECK(RequireError<KernelError>("not all within a Stream", past_end).Index() == 3);
  CHECK(Thrown<KernelError>([&] { Loop(5, [&](int i) { sums[i] = table.begin()[2 * i]; }); }).Index() == 4);
}

TEST_CASE("a variant may hold vectors of different types") {
  std::variant<Reals, std::vector<short>> values = std::vector<short>(9, 1);
  Loop(9, [&](int i) { std::visit([i](auto& some) { some[i] += 1; }, values); });
  CHECK(std::get<1>(values) == std::vector<short>(9, 2));

  // Here the size of only one type's elements shows.
  Ints last(3);
  ForEach(3, [&](int i) {
    last[i] = values.index() == 0 ? static_cast<int>(std::get<0>(values)[i])
                                  : static_cast<int>(std::get<1>(values).size());
  });
  CHECK(last == Ints(3, 9));
}

TEST_CASE("containers nest") {
  struct Cell {
    std::string name;
    std::vector<Ints> faces;
    std::span<const int> weights;
    std::unique_ptr<int> bias;
    int total = 0;
  };
  const Ints weights = Iota(9, 1);
  std::vector<Cell> cells(50);
  for (int c = 0; c < 50; ++c)
    cells[c] = {"cell", std::vector(c % 4, Iota(c % 5, c)), std::span(weights).subspan(c % 3),
                c % 2 == 0 ? std::make_unique<int>(c) : nullptr};
  const auto visit = [&](int c) {
    Cell& cell = cells[c];
    cell.total = cell.bias ? *cell.bias : -1;
    for (Ints& face : cell.faces) {
      for (std::size_t k = 0; k < face.size(); ++k) cell.total += cell.weights[k] * face[k]++;
    }
  };
  Loop(50, visit);
  for (int c = 0; c < 50; ++c) {
    int expected = 0;
    for (int k = 0; k < c % 5; ++k) expected += c % 4 * (c % 3 + k + 1) * (c + k);
    REQUIRE(cells[c].total == expected + (c % 2 == 0 ? c : -1));
    REQUIRE(cells[c].faces == std::vector(c % 4, Iota(c % 5, c + 1)));
  }
}

TEST_CASE("an empty row is neither iterated nor has a first or last element") {
  const std::vector<Ints> rows = {{}, {1}, {}, {2, 3}};
  Ints sums(9);
  Loop(9, [&](int i) {
    for (const Ints& row : rows) {
      for (const int value : row) sums[i] += value * i;
    }
  });
  CHECK(sums[8] == 48);
  CHECK(RequireError<KernelError>("empty", [&] {
          Loop(4, [&](int i) { sums[i] = rows[i].front(); });
        }).Index() == 0);
  CHECK(RequireError<KernelError>("empty", [&] {
          Loop(3, [&](int i) { sums[i] = rows[i + 1].back(); });
        }).Index() == 1);
}

TEST_CASE("an index that all elements share may be far outside") {
  const std::vector<std::int64_t> where = {0, std::int64_t{1} << 40};
  Ints values(9);
  const Ints table(3);
  RequireError<KernelError>("index 1099511627776", [&] {
    Loop(9, [&](int i) {
      for (const std::int64_t at : where) values[i] += table[at];
    });
  });
}

TEST_CASE("a pointer that came with the copy of a struct is followed") {
  struct Particle {
    double x;
    const double* density;
  };
  const Reals densities = {1, 3};
  const std::vector<Particle> before(9, {1, &densities[1]});
  std::vector<Particle> after(9, {0, densities.data()});
  Compiled(9, [&](int i) {
    after[i] = before[i];
    after[i].x += *after[i].density;
  });
  CHECK(after[8].x == 4);
}

TEST_CASE("an array that is captured by value may hold containers and pointers") {
  Ints first(30, 1);
  Ints second(30, 2);
  const std::array spans{std::span(first), std::span(second)};
  Loop(Shape{2, 30}, [=](int k, int i) { spans[k][i] += i; });
  Loop(30, [tables = std::array{first, second}, &second](int i) { second[i] = 10 * tables[i % 2][i]; });
  const std::array pointers{first.data(), second.data()};
  Compiled(Shape{2, 30}, [=](int k, int i) { pointers[k][i] += k + 1; });
  CHECK(std::tuple(first[8], second[8], second[9]) == std::tuple(10, 92, 112));
}

TEST_CASE("a raw pointer has an extent however a loop walks along it") {
  const Ints sizes{12, 3};
  const int width = sizes[0];
  const int skip = sizes[1];
  Ints actual(std::size_t{5} * width);
  Ints expected = actual;
  const auto body_on = [&](int* table) {
    return [=](int row) {
      for (int i = skip + 1; i < width; ++i) table[row * width + i] += 1;
      for (int i = 0; i + 1 < width; ++i) table[row * width + i + 1] += 2;
      for (int i = 0, at = row * width; i < width; ++i) table[at++] += i;
      std::fill_n(table + row * width, skip, row);
      int* next = table + row * width;
      for (int left = width; --left >= 0;) *next++ += left;
    };
  };
  Loop(5, body_on(actual.data()));
  for (int row = 0; row < 5; ++row) body_on(expected.data())(row);
  CHECK(actual == expected);
}

TEST_CASE("memory of unknown extent runs on cpu, and says which access") {
  const Ints table = Iota(10, 100);
  const Ints order = {9, 0, 4};
  const std::list<int> list = {1, 2, 3};
  Ints out(3);
  const Report report = Compiled(3, [&, raw = table.data()](int i) { out[i] = raw[order[i]]; });
  CHECK(out == Ints{109, 100, 104});
  CHECK(Contains(report.fallback_reason, "containers_test.cpp:" + std::to_string(__LINE__ - 2)) ==
        IsOnDevice());
  Compiled(3, [&](int i) { out[i] = std::accumulate(list.begin(), list.end(), i); });
  CHECK(out == Ints{6, 7, 8});
}

TEST_CASE("a search that may give a null pointer stays compiled") {
  const std::unordered_map<int, int> squares = {{1, 1}, {3, 9}};
  Ints found(5, -1);
  Compiled(5, [&](int i) {
    if (const auto entry = squares.find(i); entry != squares.end()) found[i] = entry->second;
  });
  CHECK(found == Ints{-1, 1, -1, 9, -1});
}

TEST_CASE("a prefetch may name an element that is not there") {
  Ints values(20);
  Loop(20, [&](int i) {
    __builtin_prefetch(&values[i + 8]);
    values[i] = i;
  });
  CHECK(values == Iota(20));
}

TEST_CASE("an index outside a container is an error") {
  Ints small(5);
  std::array<int, 6> array{};
  std::vector<Ints> rows(20, Ints(3));
  rows[7].pop_back();
  const auto fault = [&](const std::string& part, const auto& body) {
    return RequireError<KernelError>(part, [&] { Loop(20, body); }).Index();
  };
  CHECK(fault("index 5 of a std::vector, which has 5", [&](int i) { small[i] = 1; }) == 5);
  CHECK(fault("index -1", [&](int i) { small[2 - i] = 1; }) == 3);
  CHECK(fault("std::span", [span = std::span(small).first(4)](int i) { span[i] = 1; }) == 4);
  CHECK(fault("array of 6", [&](int i) { array[i] = 1; }) == 6);
  CHECK(fault("containers_test.cpp:" + std::to_string(__LINE__), [&](int i) { rows[i][2] = 1; }) == 7);
  CHECK(fault("byte 20", [&](int i) { *(small.begin() + i) = 1; }) == 5);
  CHECK(fault("index 30", [&](int i) { rows[30][0] = i; }) == 0);

  Ints sums(6);
  small = Iota(5);
  Loop(6, [&](int i) { sums[i] = std::accumulate(&small[i], &small[small.size()], 0); });
  CHECK(sums == Ints{10, 10, 9, 7, 4, 0});
}

TEST_CASE("the bytes past a vector's last row are not taken for a row") {
  std::vector<Ints> rows(40);
  rows.resize(20);
  // These look like a vector of one and a half ints.
  std::array<char, 8> text{};
  const std::array stale{text.data(), text.data() + 6, text.data() + 6};
  std::memcpy(static_cast<void*>(rows.data() + 30), stale.data(), sizeof stale);
  RequireError<KernelError>("index 30", [&] { Loop(20, [&](int i) { rows[30][0] = i; }); });

  Ints firsts(20);
  Loop(20, [&](int i) { firsts[i] = rows.size() > 30 ? rows[30][i] : -1; });
  CHECK(firsts == Ints(20, -1));
}

TEST_CASE("a pointer is followed only if an element follows it") {
  struct Model {
    int scale;
    Ints table;
    const int* raw;
  };
  const GuardedPage page;
  Ints out(30);
  for (const Model* model :
       {static_cast<const Model*>(nullptr), reinterpret_cast<const Model*>(page.End())}) {
    for (const int from : {30, 12}) {
      const auto body = [&](int i) {
        out[i] = i < from ? i : model->scale + model->table[i] + model->raw[i];
      };
      if (from == 30) Loop(30, body);
      if (from == 12) CHECK(RequireError<KernelError>("null pointer", [&] { Loop(30, body); }).Index() == 12);
    }
  }
  CHECK(out == Iota(30));

  const std::vector<const int*> pointers = {out.data(), nullptr, nullptr};
  CHECK(RequireError<KernelError>("null pointer", [&] {
          Loop(3, [&](int i) { out[10 + i] = *pointers[i]; });
        }).Index() == 1);

  std::optional<Ints> vector = Ints(30, 1);
  std::optional<Stream<int>> stream(std::in_place, Shape{30}, 2);
  const auto add = [&](int i) { out[i] = (vector ? (*vector)[i] : 0) + (stream ? (*stream)[i] : 0); };
  Loop(30, add);
  CHECK(out == Ints(30, 3));
  vector.reset();
  stream.reset();
  Loop(30, add);
  CHECK(out == Ints(30, 0));
}

TEST_CASE("a footprint may cover memory that is unmapped or read-only") {
  const GuardedPage page;
  int* last = reinterpret_cast<int*>(page.End()) - 8;
  Ints wanted(4000);
  wanted[3] = wanted[7] = 1;
  Loop(4000, [&](int i) {
    if (wanted[i] != 0) last[i] += i;
  });
  CHECK(Ints(last, last + 8) == Ints{0, 0, 0, 3, 0, 0, 0, 7});

  mprotect(page.Begin(), GuardedPage::Size(), PROT_READ);
  Loop(8, [&](int i) {
    wanted[i] = last[i];
    if (last[i] < 0) last[i] = 0;
  });
  CHECK(wanted[7] == 7);
}

TEST_CASE("captured Streams are coherent with the host") {
  Stream<int> grid(Shape{3, 40, 500}, 1);
  Stream<int> plane(Shape{40, 500});
  const auto add = [&](int j, int i) { plane(j, i) += std::as_const(grid)(2, j, i) + grid[i]; };
  Loop(plane.GetShape(), add);
  const Report again = Loop(plane.GetShape(), add);
  CHECK(again.bytes_to_device + again.bytes_from_device == 0);
  grid(2, 39, 499) = 10;
  CHECK(Loop(plane.GetShape(), add).bytes_to_device <= 1 << 16);
  CHECK(std::tuple(plane(39, 499), plane[0], plane.Read()[1]) == std::tuple(15, 6, 6));

  RequireError<ArgumentError>("rows", [&] { plane(40, 0) = 1; });
  RequireError<ArgumentError>("number of indices", [&] { return grid(1, 1); });
  CHECK(RequireError<KernelError>("columns", [&] { Loop(501, [&](int i) { plane(0, i) = 0; }); }).Index() ==
        500);
  RequireError<KernelError>("number of indices", [&] { Loop(5, [&](int i) { plane(i) = 0; }); });
  const Stream<int> empty;
  RequireError<KernelError>("which has 0", [&] { Loop(5, [&](int i) { plane[i] = empty[i]; }); });
}

}  // namespace
}  // namespace pbricks::test
