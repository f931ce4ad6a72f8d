// Kernels that read and increment through maps. Each is compared bit for bit with a plain loop.
#include <array>
#include <complex>
#include <numeric>
#include <thread>

#include "tests/meshes/support.hpp"

namespace pbricks::test {
namespace {

using Ints = std::vector<int>;

Report CheckExchange(const MeshMap& ends, const Options& options = {}) {
  CAPTURE(ends.Sources(), options.memory_limit);
  const Doubles levels = Scattered(ends.Targets(), 1), rates = Scattered(ends.Sources(), 2);
  const Doubles before = Scattered(ends.Targets(), 3);
  Doubles gains = before;
  const Report report = Strict(Exchange(), options).GetResults(Via(ends, levels), rates, Via(ends, gains));
  CHECK((gains == Exchanged(ends, levels, rates, before)));
  return report;
}

bool HasOwnMemory() {
  return CurrentProvider() != "cpu" && CurrentProvider() != "native" && CurrentProvider() != "seq";
}

TEST_CASE("Increments have a plain loop's bits, however the mesh is numbered") {
  for (const MeshMap& ends : {Grid(1), Grid(2), Grid(27), Grid(150), Scrambled(Grid(90)), Star(2047),
                              Star(2049), Star(30'000), MeshMap(Ints(9000, 4), 2, 7)})
    CHECK(CheckExchange(ends).provider == CurrentProvider());
}

TEST_CASE("A memory limit, progress or a second place changes no bit") {
  for (const MeshMap& ends : {Grid(60), Scrambled(Grid(60)), Star(9000)}) {
    const Report report = CheckExchange(ends, {.memory_limit = 64 << 10});
    if (HasOwnMemory()) CHECK(report.tasks >= 8);
    double done = 0;
    int calls = 0;
    CheckExchange(ends, {.progress = [&](double share) { return ++calls, done = share, true; }});
    CHECK((done == 1 && calls >= 16));
    if (HasOwnMemory()) CheckExchange(ends, {.provider = CurrentProvider() + "+cpu"});
  }
  CHECK_THROWS_AS(CheckExchange(Grid(60), {.progress = [](double) { return false; }}), Cancelled);
}

TEST_CASE("Queued launches read a stream as it was while they increment it") {
  const Doubles rates = Scattered(Grid(70).Sources(), 1);
  const Stream<double> resident(rates);
  Doubles expected = Scattered(70 * 70, 2);
  Stream<double> levels(expected, Shape{70, 70});
  for (const MeshMap& ends : {Grid(70), Scrambled(Grid(70))}) {
    for (int step = 0; step < 9; ++step) {
      Strict(Exchange()).Launch(Via(ends, levels), resident, Via(ends, levels));
      expected = Exchanged(ends, expected, rates, expected);
    }
  }
  CHECK((levels.ToVector() == expected));
}

TEST_CASE("Threads share a map") {
  const MeshMap ends = Grid(80);
  const Doubles levels = Scattered(ends.Targets(), 1), rates = Scattered(ends.Sources(), 2);
  std::vector<Doubles> gains(4, levels);
  {
    std::vector<std::jthread> threads;
    for (Doubles& own : gains)
      threads.emplace_back([&] { Strict(Exchange()).GetResults(Via(ends, levels), rates, Via(ends, own)); });
  }
  CHECK((gains == std::vector(4, Exchanged(ends, levels, rates, levels))));
}

/// Its zero is not all zero bytes, its size is no power of two, and its += does not commute.
struct Trail {
  std::uint32_t factor = 1;
  std::uint32_t hash = 0;
  float weight = 0;

  void operator+=(const Trail& next) {
    *this = {factor * next.factor, hash * next.factor + next.hash, weight + next.weight};
  }
  bool operator==(const Trail&) const = default;
};

TEST_CASE("Rows of any length add structs in order, beside outputs, reductions and a second map") {
  const auto kernel = [](MappedStream<Trail> corner, IncrementStream<Trail> trail,
                         IncrementStream<std::int16_t> zone, OutputStream<int> names,
                         Reduce<std::int64_t> entries) {
    int sum = 0;
    for (int k = trail.Arity() - 1; k >= 0; --k) {
      sum += (k + 1) * trail.Target(k);
      if (trail.Target(k) % 5 == 0) continue;
      trail.Add(k, {31, static_cast<std::uint32_t>(trail.Index()), corner[k].weight});
      trail.Add(k, {7, corner[k].hash, 0.1f});
    }
    zone.Add(0, 1);
    names.Write(sum);
    entries.Sum(corner.Arity());
  };
  constexpr int kSources = 5001, kTargets = 700;
  const int arity = GENERATE(0, 3, 40);
  const std::size_t limit = GENERATE(0, 200'000);
  CAPTURE(arity, limit);
  std::mt19937 random(arity);
  Ints indices, starts{0}, zones;
  for (int source = 0; source < kSources; ++source) {
    for (auto left = arity > 0 ? arity : random() % 6; left > 0; --left)
      indices.push_back(static_cast<int>((source / 8 + random() % 30) % kTargets));
    starts.push_back(static_cast<int>(indices.size()));
    zones.push_back(source % 3);
  }
  std::vector<Trail> trails;
  for (std::uint32_t target = 0; target < kTargets; ++target)
    trails.push_back({3, target, 1.0f / (1 + target)});

  std::vector<Trail> expected = trails;
  Ints expected_names(kSources);
  for (int source = 0; source < kSources; ++source) {
    for (int entry = starts[source]; entry < starts[source + 1]; ++entry) {
      const int target = indices[entry];
      expected_names[source] += (entry - starts[source] + 1) * target;
      Trail slot{31, static_cast<std::uint32_t>(source), trails[target].weight};
      slot += {7, trails[target].hash, 0.1f};
      if (target % 5 != 0) expected[target] += slot;
    }
  }
  const MeshMap corners(indices, starts, kTargets);
  std::array<std::int16_t, 3> counts{};
  Ints names(kSources);
  std::int64_t entries = 0;
  Strict(kernel, {.memory_limit = limit})
      .GetResults(Via(corners, trails), Via(corners, trails), Via(MeshMap(zones, 1, 3), counts), names,
                  entries);
  CHECK((trails == expected));
  CHECK((names == expected_names));
  CHECK(counts == std::array<std::int16_t, 3>{1667, 1667, 1667});
  CHECK(entries == std::ssize(indices));
}

struct Block {
  std::array<double, 81> values;

  void operator+=(const Block& other) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += other.values[i];
  }
};

TEST_CASE("A += may loop over a large block") {
  const MeshMap ends = Star(5000);
  std::vector<Block> sums(ends.Targets());
  Strict([](IncrementStream<Block> sum) {
    Block block{};
    block.values[sum.Index() % 81] = 1;
    for (int k = 0; k < 2; ++k) sum.Add(k, block);
  }).GetResults(Via(ends, sums));
  CHECK((sums[0].values[58] == 62 && sums[0].values[59] == 61 && sums[82].values[0] == 1));
}

TEST_CASE("A kernel with much arithmetic adds in the same order") {
  const auto bend = [](double x) {
    for (int step = 0; step < 40; ++step) x = 0.5 * x * x - 0.25;
    return x;
  };
  const MeshMap ends = Scrambled(Grid(70));
  const Doubles rates = Scattered(ends.Sources(), 1);
  Doubles gains = Scattered(ends.Targets(), 2), expected = gains;
  for (int edge = 0; edge < ends.Sources(); ++edge)
    expected[ends.Row(edge)[1]] += rates[edge] * bend(rates[edge]);
  Strict([bend](InputStream<double> rate, IncrementStream<double> gain) {
    gain.Add(1, rate.Current() * bend(rate.Current()));
  }).GetResults(rates, Via(ends, gains));
  CHECK((gains == expected));
}

TEST_CASE("A kernel over a mesh reads captured containers") {
  const MeshMap ends = Grid(70);
  const Options options{.memory_limit = GENERATE(0U, 400'000U)};
  const Doubles levels = Scattered(ends.Targets(), 1), rates = Scattered(ends.Sources(), 2), signs{-1, 1};
  const std::vector<Doubles> materials{{1}, {0, 1}, {0, 0, 1}};
  Doubles gains = levels;
  Strict(
      [&, sign = signs.data()](MappedStream<double> level, IncrementStream<double> gain) {
        const double flow = rates[level.Index()] * (level[0] - level[1]);
        for (int k = 0; k < 2; ++k) gain.Add(k, sign[k] * flow);
      },
      options)
      .GetResults(Via(ends, levels), Via(ends, gains));
  CHECK((gains == Exchanged(ends, levels, rates, levels)));

  Doubles counts(ends.Targets());
  Strict([&](IncrementStream<double> count) { count.Add(0, materials[count.Target(1) % 3].back()); }, options)
      .GetResults(Via(ends, counts));
  CHECK(std::accumulate(counts.begin(), counts.end(), 0.0) == static_cast<double>(ends.Sources()));
}

TEST_CASE("Other updates read through the transposed map") {
  const MeshMap ends = Star(3000), around = ends.Transposed();
  const Ints lengths = Shuffled(3000, 1);
  Ints longest(3001), expected{2999};
  expected.insert(expected.end(), lengths.begin(), lengths.end());
  Strict([](MappedStream<int> edge, OutputStream<int> out) {
    int most = -1;
    for (int k = 0; k < edge.Arity(); ++k) most = std::max(most, edge[k]);
    out.Write(most);
  }).GetResults(Via(around, lengths), longest);
  CHECK((longest == expected));
}

TEST_CASE("Every kind of brick takes a map") {
  const MeshMap ends = Grid(60);
  const Doubles levels = Scattered(ends.Targets(), 1), rates = Scattered(ends.Sources(), 2);
  const Doubles expected = Exchanged(ends, levels, rates, levels);
  Doubles automatic = levels, any = levels, piped = levels, beside = levels, copy(rates.size());
  const auto pass = Strict([](InputStream<double> in, OutputStream<double> out) { out.Write(in.Current()); });
  AutoBrick(Exchange()).GetResults(Via(ends, levels), rates, Via(ends, automatic));
  AnyBrick<MappedStream<double>, InputStream<double>, IncrementStream<double>>(SeqBrick(Exchange()))
      .GetResults(Via(ends, std::span(levels)), rates, Via(ends, any));
  PipeBrick(pass, Strict(Exchange())).GetResults(rates, Via(ends, piped), Via(ends, piped));
  ConcurrentBrick(Strict(Exchange()), pass)
      .GetResults(Via(ends, levels), rates, Via(ends, beside), rates, copy);
  CHECK((automatic == expected));
  CHECK((any == expected));
  CHECK((piped == expected));
  CHECK((beside == expected));

  // Only the map gives this pipe its domain.
  Doubles degrees(ends.Targets());
  PipeBrick(Strict([](MappedStream<double> level, OutputStream<double> out) { out.Write(level.Target(0)); }),
            Strict([](InputStream<double> first, IncrementStream<double> degree) {
              degree.Add(0, first.Current() == degree.Target(0));
            }))
      .GetResults(Via(ends, levels), Via(ends, degrees));
  CHECK(std::accumulate(degrees.begin(), degrees.end(), 0.0) == static_cast<double>(ends.Sources()));
}

TEST_CASE("Groups may work on a mesh") {
  const MeshMap ends = Star(96 * 50);
  std::vector<std::complex<float>> sums(ends.Targets());
  Strict([](GroupItem item, IncrementStream<std::complex<float>> sum) {
    sum.Add(1, {static_cast<float>(item.Broadcast(sum.Target(1), 0)), 1});
  }).GetResults(Groups{Shape{50}, Shape{96}}, Via(ends, sums));
  CHECK(sums[0] == 0.0f);
  CHECK(sums[96 * 50] == std::complex<float>(96 * 49 + 1, 1));
}

TEST_CASE("Wrong sizes and entries are errors") {
  const MeshMap ends = Grid(70);
  Doubles nodes(ends.Targets()), edges(ends.Sources());
  const auto refusal = [&](const auto&... arguments) -> std::string {
    return Thrown<ArgumentError>([&] { Strict(Exchange()).GetResults(arguments...); }).what();
  };
  CHECK(Contains(refusal(Via(ends, edges), edges, Via(ends, nodes)),
                 "parameter 1 (MappedStream<double>) has 14421 elements, but its map has 4900 targets"));
  CHECK(Contains(refusal(Via(ends, nodes), nodes, Via(ends, nodes)), "has the shape {4900}"));
  CHECK(Contains(refusal(Via(ends, nodes), edges, Via(Star(4899), nodes)), "has a map of 4899 sources"));

  const auto overreach = Strict(
      [](IncrementStream<double> one, IncrementStream<double> other) {
        one.Add(one.Index() % 5000 == 4321 ? -1 : 1, 1);
        other.Add(0, 1);
      },
      {.memory_limit = GENERATE(0U, 100'000U)});
  CHECK_THROWS_AS(overreach.GetResults(Via(ends, nodes), Via(ends, nodes)), ArgumentError);
  Stream<double> one(nodes), other(nodes);
  for (int again = 0; again < 2; ++again) {
    const auto error =
        Thrown<KernelError>([&] { overreach.Launch(Via(ends, one), Via(ends, other)).Wait(); });
    CHECK(error.Index() == 4321);
    CHECK(Contains(error.what(), "launch_test.cpp:"));
    CHECK(Contains(error.what(), "entry -1 of parameter 1 (IncrementStream<double>)"));
  }
}

struct Wide {
  long double value;
  void operator+=(const Wide& other) { value += other.value; }
};

TEST_CASE("A += that needs the host falls back") {
  const MeshMap ends = Star(5000);
  std::vector<Wide> sums(ends.Targets(), {2});
  const Report report =
      GpuBrick([](IncrementStream<Wide> sum) { sum.Add(0, {1}); }).GetResults(Via(ends, sums));
  CHECK(report.provider == (CurrentProvider() == "seq" ? "seq" : "native"));
  CHECK(sums[0].value == 5002);
}

}  // namespace
}  // namespace pbricks::test
