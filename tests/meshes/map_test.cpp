// Maps on the host: their errors, transposition and renumbering.
#include <cmath>
#include <cstdlib>

#include "tests/meshes/support.hpp"

namespace pbricks::test {
namespace {

using Ints = std::vector<int>;

std::vector<Ints> RowsOf(const MeshMap& map) {
  std::vector<Ints> rows;
  for (std::int64_t source = 0; source < map.Sources(); ++source)
    rows.emplace_back(map.Row(source).begin(), map.Row(source).end());
  return rows;
}

template <class Action>
void CheckRefused(const std::string& part, const Action& action) {
  const std::string message = Thrown<ArgumentError>(action).what();
  CAPTURE(message);
  CHECK(Contains(message, part));
}

TEST_CASE("A bad map is refused, with its row") {
  CheckRefused("row 2 names target 9, but there are 9", [] { MeshMap(Ints{0, 1, 2, 3, 9, 4}, 2, 9); });
  CheckRefused("row 3 names target -1", [] { MeshMap(Ints{0, 1, -1}, Ints{0, 2, 2, 2, 3}, 9); });
  CheckRefused("row 1 has only 2 of its 3", [] { MeshMap(Ints(5), 3, 9); });
  CheckRefused("cannot have 0 indices", [] { MeshMap(Ints{}, 0, 9); });
  CheckRefused("targets, not -1", [] { MeshMap(Ints{}, 1, -1); });
  CheckRefused("targets, not 4294967296", [] { MeshMap(Ints{}, 1, std::int64_t{1} << 32); });
  CheckRefused("the starts are empty", [] { MeshMap(Ints{}, Ints{}, 9); });
  CheckRefused("row 0 starts at 1", [] { MeshMap(Ints(2), Ints{1, 2}, 9); });
  CheckRefused("row 1 starts at 7 and ends before that", [] { MeshMap(Ints(2), Ints{0, 7, 2}, 9); });
  CheckRefused("the rows end at 1, but there are 2", [] { MeshMap(Ints(2), Ints{0, 1}, 9); });
  const MeshMap map(Ints{0, 1, 2, 1}, 2, 3);
  CheckRefused("no row 2", [&] { map.Row(2); });
  CheckRefused("sources has 1 again at place 1", [&] { map.Renumbered(Ints{1, 1}, Ints{0, 1, 2}); });
  CheckRefused("targets has 3 at place 0", [&] { map.Renumbered(Ints{1, 0}, Ints{3, 1, 2}); });
  CheckRefused("OrderSources: the order of the targets has 2 numbers",
               [&] { OrderSources(map, Ints{0, 1}); });
}

TEST_CASE("A map keeps a copy of its rows, and transposes them") {
  Ints indices{3, 3, 0, 1, 3};
  const MeshMap map(indices, Ints{0, 3, 3, 5}, 5);
  indices.assign(5, -1);
  CHECK(RowsOf(map) == std::vector<Ints>{{3, 3, 0}, {}, {1, 3}});
  CHECK(RowsOf(map.Transposed()) == std::vector<Ints>{{0}, {2}, {}, {0, 0, 2}, {}});
  CHECK(map.Transposed().Targets() == 3);
  const Ints targets{4, 1, 3, 2, 0};
  CHECK(OrderSources(map, targets) == Ints{2, 0, 1});
  CHECK(RowsOf(map.Renumbered(Ints{2, 0, 1}, targets)) == std::vector<Ints>{{1, 2}, {2, 2, 4}, {}});
  CHECK(MeshMap().Transposed().Sources() == 0);
  CHECK(OrderTargets(MeshMap()).empty());
}

TEST_CASE("Ordered targets fall into compact stretches, the same on each call") {
  constexpr int kSide = 75;
  const MeshMap scrambled = Scrambled(Grid(kSide));
  std::srand(5);
  const int expected = std::rand();
  std::srand(5);
  const Ints nodes = OrderTargets(scrambled);
  CHECK(std::rand() == expected);
  CHECK((nodes == OrderTargets(scrambled)));
  const std::vector<Ints> rows = RowsOf(scrambled.Renumbered(OrderSources(scrambled, nodes), nodes));
  for (const int pieces : {2, 3, 7, 16}) {
    const auto piece_of = [&](int node) { return node * pieces / (kSide * kSide); };
    const auto cut =
        std::ranges::count_if(rows, [&](const Ints& row) { return piece_of(row[0]) != piece_of(row[1]); });
    CAPTURE(pieces);
    // Squares would cut 4 * side * (sqrt(pieces) - 1) edges.
    CHECK(static_cast<double>(cut) < 2 * 4 * kSide * (std::sqrt(pieces) - 1));
  }
}

TEST_CASE("Any map can be ordered") {
  Ints pairs = Iota(1000);
  for (const MeshMap& map :
       {Star(20'000), Star(20'000).Transposed(), MeshMap(pairs, 2, 1500), MeshMap(pairs, 1, 1000),
        MeshMap(pairs, 1000, 1000), MeshMap(Ints(600, 7), 3, 300)}) {
    Ints order = OrderTargets(map);
    std::ranges::sort(order);
    CHECK((order == Iota(map.Targets())));
  }
}

}  // namespace
}  // namespace pbricks::test
