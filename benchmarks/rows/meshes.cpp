// A flux over the edges of a triangulated square, renumbered, in double. Every peer gets the same numbering.
#include <algorithm>
#include <bit>
#include <numeric>
#include <pbricks/meshes.hpp>

#include "benchmarks/bench.hpp"
#include "benchmarks/modules.hpp"
#include "benchmarks/peers/edge_flux.hpp"

namespace benchmark {
namespace {

constexpr auto kFlux = [](pb::MappedStream<double> u, pb::InputStream<double> weight,
                          pb::IncrementStream<double> change) {
  const double flux = weight.Current() * (u[1] - u[0]);
  change.Add(0, flux);
  change.Add(1, -flux);
};

pb::Map Triangulate(int side) {
  std::vector<int> ends;
  for (int node = 0; node < side * side; ++node) {
    const bool right = node % side + 1 < side, down = node / side + 1 < side;
    if (right) ends.insert(ends.end(), {node, node + 1});
    if (down) ends.insert(ends.end(), {node, node + side});
    if (right && down) ends.insert(ends.end(), {node, node + side + 1});
  }
  return {ends, 2, side * side};
}

pb::Stream<double> RandomDoubles(std::int64_t count) {
  const pb::Stream<float> values = Random(pb::Shape{count});
  return pb::Stream(std::vector<double>(values.begin(), values.end()));
}

/// The edges sorted by a greedy colouring, and otherwise in their order.
struct Colored {
  Colored(const pb::Map& map, std::span<const double> by_edge) {
    std::vector<std::uint32_t> taken(map.Targets());
    std::vector<std::vector<int>> colors;
    for (int edge = 0; edge < map.Sources(); ++edge) {
      const std::span<const int> row = map.Row(edge);
      const std::size_t color = std::countr_one(taken[row[0]] | taken[row[1]]);
      for (const int node : row) taken[node] |= 1U << color;
      colors.resize(std::max(colors.size(), color + 1));
      colors[color].push_back(edge);
    }
    for (const std::vector<int>& edges : colors) {
      for (const int edge : edges) {
        ends.insert(ends.end(), map.Row(edge).begin(), map.Row(edge).end());
        weights.push_back(by_edge[edge]);
      }
      starts.push_back(static_cast<int>(weights.size()));
    }
  }

  std::vector<int> ends, starts{0};
  std::vector<double> weights;
};

void EdgeFlux(Bench& bench) {
  const pb::Map grid = Triangulate(bench.Size({.cpu = 1000, .gpu = 1000, .quick = 400, .tiny = 67}));
  std::vector<int> nodes;
  const double ordering = Seconds([&] { nodes = pb::OrderTargets(grid); });
  const pb::Map map = grid.Renumbered(pb::OrderSources(grid, nodes), nodes);
  const pb::Stream<int> ends(std::span(map.Row(0).data(), 2 * map.Sources()));
  const pb::Stream<double> u = RandomDoubles(map.Targets()), weights = RandomDoubles(map.Sources());
  pb::Stream<double> change(u.GetShape());

  const pb::GpuBrick brick(kFlux, {.provider = bench.Provider(), .allow_fallback = false});
  brick.GetResults(pb::Via(map, u), weights, pb::Via(map, change));
  std::vector<double> expected(map.Targets());
  const double serial = Seconds([&, at = ends.begin(), level = u.begin(), weight = weights.begin()] {
    for (std::int64_t edge = 0; edge < weights.Size(); ++edge) {
      const int a = at[2 * edge], b = at[2 * edge + 1];
      const double flux = weight[edge] * (level[b] - level[a]);
      expected[a] += flux, expected[b] -= flux;
    }
  });
  bench.Require(change.ToVector() == expected);
  const double planning = Seconds([&] {
    const pb::Map fresh(ends, 2, map.Targets());
    brick.GetResults(pb::Via(fresh, u), weights, pb::Via(fresh, change));
  });

  // A device's launches are queued. Nothing is cleared between the sweeps, unless results are to be compared.
  const int times = bench.OnGpu() ? 20 : 1;
  const bool compares = bench.GetSettings().mode == Mode::kCheck;
  bench.Rival("pbricks", [&] {
    if (compares) change.Fill(0);
    for (int time = 1; time < times; ++time) brick.Launch(pb::Via(map, u), weights, pb::Via(map, change));
    if (bench.OnGpu()) return brick.Launch(pb::Via(map, u), weights, pb::Via(map, change)).Wait();
    return brick.GetResults(pb::Via(map, u), weights, pb::Via(map, change));
  });
  const pb::Stream<double> room(u.GetShape(), 1);
  double* theirs = compares ? bench.Out<double>(change) : const_cast<double*>(bench.In(room));
  const peer::Edges edges{static_cast<int>(map.Sources()), static_cast<int>(map.Targets()), bench.In(ends),
                          bench.In(weights)};
  const Colored colored(map, weights.Read());
  const peer::Edges by_color{edges.count,
                             edges.nodes,
                             colored.ends.data(),
                             colored.weights.data(),
                             static_cast<int>(colored.starts.size()) - 1,
                             colored.starts.data()};
  for (const double* level = bench.In(u); const std::string& name : bench.PeerNames()) {
    for (const Module& module : OpenPeer(name).modules) {
      auto* sweep = reinterpret_cast<decltype(peer::EdgeFlux)*>(module.Find("EdgeFlux"));
      const peer::Edges& own = name == "colors" ? by_color : edges;
      if (level != nullptr)
        bench.Add({name, module.variant, [=] { return sweep(own, times, compares, level, theirs), 0; }});
    }
  }
  bench.Repeats(times);
  bench.Moves(16.0 * edges.count + 24.0 * edges.nodes);
  bench.Measure({.error = 1e-12});
  if (compares || bench.OnGpu()) return;
  bench.Record({.against = "a new map's first launch",
                .value = planning / serial,
                .unit = "serial loops",
                .bound = 20});
  bench.Record(
      {.against = "OrderTargets, a node", .value = 1e6 * ordering / edges.nodes, .unit = "us", .bound = 10});
}

// The target for the serial loop is meant for one core, as under taskset.
const bool kAdded = AddRows({
    {"edge-flux", EdgeFlux, Targets{{{"serial"}, 1 / 1.5}, {{"atomics"}, 1}, {{"colors"}, 1}},
     Targets{{{"cuda-atomics"}, 1 / 1.3}}},
});

}  // namespace
}  // namespace benchmark
