// Meshes across ranks, against a plain loop in one process.
#include <malloc.h>

#include <pbricks/gradients.hpp>

#include "tests/cluster/support.hpp"
#include "tests/meshes/support.hpp"

namespace pbricks::test {
namespace {

DistributedStream<int> SpreadRows(const MeshMap& map) {
  DistributedStream<int> indices(Shape{map.Sources(), 2});
  int* to = indices.EditLocal().data();
  for (std::int64_t row = 0; row < indices.LocalShape()[0]; ++row)
    to = std::ranges::copy(map.Row(indices.FirstRow() + row), to).out;
  return indices;
}

TEST_CASE("Increments across ranks have one process's bits", "[residency]") {
  const MeshMap grid = Scrambled(Grid(50));
  const std::vector<int> nodes = OrderTargets(grid);
  for (const MeshMap& whole :
       {Grid(1), Star(2), Star(5000), grid, grid.Renumbered(OrderSources(grid, nodes), nodes)}) {
    CAPTURE(whole.Sources());
    const DistributedMap ends(SpreadRows(whole), whole.Targets());
    CHECK((ends.Sources() == whole.Sources() && ends.Targets() == whole.Targets()));
    const Doubles rates = Scattered(whole.Sources(), 1);
    Doubles expected = Scattered(whole.Targets(), 2);
    const DistributedStream<double> spread_rates = Spread(Stream(rates));
    DistributedStream<double> levels = Spread(Stream(expected));
    const auto step = [&](const auto& brick, const auto& from) {
      ClusterBrick(brick).GetResults(Via(ends, from), spread_rates, Via(ends, levels));
      expected = Exchanged(whole, expected, rates, expected);
      CHECK(Holds(levels, Stream(expected)));
    };
    step(Strict(Exchange()), levels);
    step(Strict(Exchange(), {.memory_limit = 32 << 10}), levels);
    step(SeqBrick(Exchange()), levels);
    step(Strict(Exchange()), Doubles(expected));
    const Doubles signs{-1, 1};
    step(Strict([&](MappedStream<double> level, InputStream<double> rate, IncrementStream<double> gain) {
           for (int k = 0; k < gain.Arity(); ++k)
             gain.Add(k, signs[k] * rate.Current() * (level[0] - level[1]));
         }),
         levels);
  }
}

TEST_CASE("A gradient across ranks has one process's bits") {
  const MeshMap whole = Scrambled(Grid(20));
  const DistributedMap ends(SpreadRows(whole), whole.Targets());
  const Doubles rates = Scattered(whole.Sources(), 1), seed = Scattered(whole.Targets(), 2);
  const DistributedStream<double> spread_rates = Spread(Stream(rates)), levels = Spread(Stream(seed));
  DistributedStream<double> gains(levels.GetShape());
  Tape tape;
  const auto by_level = tape.Watch(levels);
  tape.Record([&] { OnCluster(Exchange()).GetResults(Via(ends, levels), spread_rates, Via(ends, gains)); });
  tape.Backward(gains, Spread(Stream(seed)));
  CHECK(Holds(tape.Gradient(by_level), Stream(Exchanged(whole, seed, rates, Doubles(seed.size())))));

  const Stream<double> everywhere(seed);
  Tape other;
  other.Watch(everywhere);
  const auto record = [&] {
    OnCluster(Exchange()).GetResults(Via(ends, everywhere), spread_rates, Via(ends, gains));
  };
  CHECK(Contains(Thrown<GradientError>([&] { other.Record(record); }).what(), "make it a DistributedStream"));
}

TEST_CASE("A kernel across ranks sees global numbers") {
  const MeshMap whole = Scrambled(Grid(9));
  const DistributedMap ends(SpreadRows(whole), whole.Targets());
  const DistributedStream<int> names = Spread(Stream(Iota(whole.Targets())));
  int right = 0;
  OnCluster([](MappedStream<int> spread, MappedStream<int> copied, Reduce<int> count) {
    count.Sum(spread[1] == spread.Target(1) && spread[1] == copied[1]);
  }).GetResults(Via(ends, names), Via(whole, Iota(whole.Targets())), right);
  CHECK(right == whole.Sources());
}

TEST_CASE("Mistakes with a distributed map are errors on every rank") {
  const MeshMap whole = Star(40);
  const DistributedStream<int> indices = SpreadRows(whole);
  CheckRefused("row 39 names target 40", [&] { DistributedMap(indices, 40); });
  CheckRefused("need {sources, arity}", [&] { DistributedMap(DistributedStream<int>(Shape{8}), 40); });
  if (kWorld.ranks > 1)
    CheckRefused("the ranks disagree", [&] { DistributedMap(indices, 41 + kWorld.rank); });
  const DistributedMap ends(indices, 41);
  DistributedStream<double> nodes(Shape{41}), others(Shape{41}), edges(Shape{40}), table(Shape{41, 1});
  Doubles copied(41);
  const auto brick = OnCluster(Exchange());
  CheckRefused("but its map has 41 targets",
               [&] { brick.GetResults(Via(ends, edges), edges, Via(ends, nodes)); });
  CheckRefused("needs a DistributedMap",
               [&] { brick.GetResults(Via(whole, nodes), edges, Via(ends, nodes)); });
  CheckRefused("ranks increment a DistributedStream",
               [&] { brick.GetResults(Via(ends, nodes), edges, Via(ends, copied)); });
  CheckRefused("one axis", [&] { brick.GetResults(Via(ends, table), edges, Via(ends, nodes)); });
  const auto stray = OnCluster([](IncrementStream<double> one, IncrementStream<double> other) {
    one.Add(one.Index() < 33 ? 0 : 2, 1);
    other.Add(0, 1);
  });
  CheckRefused("the same stream", [&] { stray.GetResults(Via(ends, nodes), Via(ends, nodes)); });
  CHECK(Thrown<KernelError>([&] { stray.GetResults(Via(ends, nodes), Via(ends, others)); }).Index() == 33);
  CHECK(Holds(nodes, Stream<double>(Shape{41})));
}

TEST_CASE("A rank's memory for a map falls with the ranks") {
  // Small enough that all of it comes from the heap. The bounds follow the rank's own rows.
  const MeshMap whole = Grid(300);
  const DistributedStream<int> indices = SpreadRows(whole);
  const auto heap = [] { return static_cast<std::int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const std::int64_t before = heap();
  const DistributedMap ends(indices, whole.Targets());
  const std::int64_t own_indices = indices.LocalShape().Size() * std::int64_t{sizeof(int)};
  CHECK(heap() - before > own_indices);
  CHECK(heap() - before < own_indices * 5 / 2);

  // What a launch leaves in the map is bounded too.
  const auto launch = [](const DistributedMap& map) {
    DistributedStream<double> levels(Shape{map.Targets()}), rates(Shape{map.Sources()});
    ClusterBrick(Strict(Exchange(), {.provider = "native"}))
        .GetResults(Via(map, levels), rates, Via(map, levels));
  };
  launch(ends);
  CHECK(heap() - before < own_indices * 4);
}

}  // namespace
}  // namespace pbricks::test
