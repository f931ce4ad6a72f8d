#include <array>
#include <random>
#include <tuple>

#include "codegen/compile.hpp"
#include "codegen/dispatch.hpp"
#include "runtime/host/data_whereabouts.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/memory/ranges.hpp"
#include "tests/runtime/kernels.hpp"
#include "tests/runtime/rig.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

Options On(const Rig& rig, std::size_t limit = 0) { return {.provider = rig.Name(), .memory_limit = limit}; }

/// Uses each kind of footprint: a halo, a reversed gather, a whole table, a strided scatter and atomics.
struct Mixture {
  void operator()(InputStream<int> in, GatherStream<int> mirror, GatherStream<int> table,
                  OutputStream<int> out, ScatterStream<int> pairs, ScatterStream<int> bins,
                  Reduce<std::int64_t> sum, int reach) const {
    const int value = in.Neighbor(-reach, 0, 1) + in.Neighbor(0, reach, -1) +
                      mirror[in.Size() - 1 - in.Index()] + table[in.Current() % 16];
    if (value % 5 != 0) out.Write(out.Current() + value);
    pairs[2 * in.Index() + 1] += value;
    bins.AtomicAdd(value % 8, 1);
    sum.Sum(value * (in.X() + in.Y() + in.Z()));
  }
};

TEST_CASE("A set of ranges agrees with a set of bytes") {
  std::minstd_rand random(1);
  runtime::RangeSet ranges;
  std::string bytes(40, '0');
  for (int step = 0; step < 2000; ++step) {
    const std::int64_t begin = random() % 40;
    const runtime::ByteRange range{begin, begin + static_cast<std::int64_t>(random() % (41 - begin))};
    const std::string expected = bytes.substr(begin, range.end - begin);
    std::string actual(40, '?');
    for (const auto [from, to] : ranges.Within(range)) actual.replace(from, to - from, to - from, '1');
    for (const auto [from, to] : ranges.Missing(range)) actual.replace(from, to - from, to - from, '0');
    REQUIRE(actual.substr(begin, range.end - begin) == expected);
    REQUIRE(ranges.Contains(range) == !Contains(expected, "0"));
    const bool adds = random() % 2 == 0;
    adds ? ranges.Add(range) : ranges.Remove(range);
    bytes.replace(begin, expected.size(), expected.size(), adds ? '1' : '0');
  }
}

TEST_CASE("Every partition gives the unsplit result") {
  std::minstd_rand random(7);
  const Rig rig(64 << 20, 3);
  int split = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const auto length = [&](int most) { return random() % 4 == 0 ? 1 : 1 + random() % most; };
    const Shape shape{length(40), length(30), length(60)};
    const int reach = static_cast<int>(random() % 3);
    const std::array names{rig.Name() + ":0", rig.Name() + ":0", rig.Name() + ":1+" + rig.Name() + ":2"};
    const Options options{.provider = names[random() % 3],
                          .memory_limit = 4'000 + random() % (20 * shape.Size())};
    CAPTURE(trial, shape[0], shape[1], shape[2], options.provider, options.memory_limit);
    const Stream<int> in(Iota(shape.Size()), shape);
    const auto run = [&](const auto& brick, Report& report) {
      Stream<int> out(shape, 3);
      Ints pairs(2 * shape.Size(), 1);
      Ints bins(8);
      std::int64_t sum = 5;
      report = brick.GetResults(in, Iota(shape.Size(), 9), Iota(16), out, pairs, bins, sum, reach);
      return std::tuple(out.ToVector(), pairs, bins, sum);
    };
    Report report;
    const auto expected = run(SeqBrick(Mixture(), {.check_races = false}), report);
    REQUIRE((run(GpuBrick(Mixture(), options), report) == expected));
    split += report.tasks > 2 && report.fallback_reason.empty() ? 1 : 0;
  }
  CHECK(split >= 15);
  CHECK(rig.IsClean());
}

TEST_CASE("A stencil streams through a memory limit with little besides its halos") {
  const Rig rig;
  const Shape shape{803, 701};
  Stream<int> data(Iota(shape.Size()), shape);
  Stream<int> expected(shape);
  MulticoreBrick(Smear()).GetResults(data, expected);
  const Report report = Strict(Smear(), On(rig, 512 << 10)).GetResults(data, data);
  CHECK(Same(data, expected));
  CHECK(report.tasks >= 9);
  CHECK(report.bytes_to_device < 1.1 * 4 * shape.Size());
  CHECK(report.bytes_from_device == 4 * shape.Size());
  CHECK(rig->peak_bytes <= 512 << 10);
}

TEST_CASE("Data larger than the device is cut without being asked, and a fault keeps its index") {
  const Rig rig(1 << 20);
  Ints at(700'000, 1);
  Ints out(at.size());
  CHECK(Strict(Lookup(), On(rig)).GetResults(at, Ints{4, 5}, out).tasks > 5);
  CHECK(Same(out, Ints(at.size(), 5)));
  at[433'333] = at[650'000] = 2;
  CHECK(Thrown<KernelError>([&] { Strict(Lookup(), On(rig)).GetResults(at, Ints{4, 5}, out); }).Index() ==
        433'333);
}

TEST_CASE("Large borrowed data goes in overlapping pieces") {
  const Rig rig(256 << 20);
  const Ints in(5 << 20, 6);
  Ints out(in.size());
  const Report report = Strict(AddOne(), On(rig)).GetResults(in, out);
  CHECK(report.tasks >= 4);
  CHECK(report.bytes_to_device == 20 << 20);
  CHECK(Same(out, Ints(in.size(), 7)));
  Stream<int> stream(in);
  Strict(AddOne(), On(rig)).GetResults(stream, stream);
  CHECK(Same(stream, out));
}

TEST_CASE("Data that cannot be cut and does not fit falls back") {
  const Rig rig;
  const Ints at{70'000, 2};
  Ints out(2);
  CHECK_THROWS_AS(Strict(Lookup(), On(rig, 100'000)).GetResults(at, Iota(80'000), out), ProviderError);
  CHECK(out == Ints(2));
  const Report report = GpuBrick(Lookup(), On(rig, 100'000)).GetResults(at, Iota(80'000), out);
  CHECK(report.provider == "cpu");
  CHECK(Contains(report.fallback_reason, "parameter 2 (GatherStream<int>) needs 320000"));
  CHECK(out == at);
}

TEST_CASE("Idle streams are evicted, and the pool serves repeated launches") {
  const Rig rig(1 << 20);
  {
    std::vector<Stream<int>> streams;
    for (int index = 0; index < 8; ++index) streams.emplace_back(Shape{70'000}, index);
    for (int round = 0; round < 3; ++round) {
      for (Stream<int>& stream : streams) Strict(AddOne(), On(rig)).Launch(stream, stream);
    }
    for (int index = 0; index < 8; ++index) CHECK(Same(streams[index], Ints(70'000, index + 3)));
    Ints small(1000);
    Strict(AddOne(), On(rig)).GetResults(small, small);
    const std::int64_t allocations = rig->allocations;
    for (int round = 0; round < 10; ++round) Strict(AddOne(), On(rig)).GetResults(small, small);
    CHECK(rig->allocations == allocations);
  }
  CHECK(rig.IsClean());
}

TEST_CASE("On resident streams GetResults is a launch and a wait, and Launch does not wait") {
  const Rig rig;
  const auto brick = Strict(AddOne(), On(rig));
  Stream<int> a(Shape{1000});
  Stream<int> b(Shape{1000});
  brick.GetResults(a, b);
  brick.Launch(b, a).Wait();
  const std::int64_t calls = rig->calls;
  brick.GetResults(a, b);
  CHECK(rig->calls == calls + 2);
  a.Fill(10);
  for (int round = 0; round < 50; ++round) {
    brick.Launch(a, b);
    a.CopyFrom(b);
  }
  CHECK(rig->calls == calls + 103);
  CHECK(Same(a, Ints(1000, 60)));
}

TEST_CASE("Devices that share launches keep their pieces, so only halos move") {
  const Rig rig(64 << 20, 2);
  const std::string name = rig.Name() + ":0+" + (GENERATE(false, true) ? "cpu" : rig.Name() + ":1");
  const Shape shape{400, 250};
  std::array<Stream<int>, 2> actual{Stream(Iota(shape.Size()), shape), Stream<int>(shape)};
  std::array<Stream<int>, 2> expected{actual[0].Clone(), Stream<int>(shape)};
  std::int64_t least = INT64_MAX;
  for (int step = 0; step < 30; ++step) {
    const Report report =
        Strict(Smear(), {.provider = name}).GetResults(actual[step % 2], actual[1 - step % 2]);
    MulticoreBrick(Smear()).GetResults(expected[step % 2], expected[1 - step % 2]);
    REQUIRE(report.provider == name);
    least = std::min(least, report.bytes_to_device);
  }
  CHECK(least <= 5 * 250 * 4);
  CHECK(Same(actual[0], expected[0]));
}

TEST_CASE("A slow device is given less") {
  const Rig rig(64 << 20, 2);
  rig->drag_microseconds = 20'000;
  const std::string slow = rig.Name() + ":1+cpu";
  Ints data(20'000);
  const std::int64_t first = Strict(AddOne(), {.provider = slow}).GetResults(data, data).bytes_to_device;
  std::int64_t last = 0;
  for (int step = 0; step < 4; ++step)
    last = Strict(AddOne(), {.provider = slow}).GetResults(data, data).bytes_to_device;
  CHECK(last < first / 2);
  CHECK(Same(data, Ints(20'000, 5)));
}

TEST_CASE("A DeviceView is used where it lies, and copied for any other place") {
  const Rig rig;
  Ints memory = Iota(1001);
  const DeviceView view(memory.data() + 1, Shape{20, 50}, rig.Name() + ":0");
  const Report report = Strict(AddOne(), On(rig)).GetResults(view, view);
  CHECK(report.bytes_to_device + report.bytes_from_device == 0);
  CHECK(SeqBrick(AddOne()).GetResults(view, view).bytes_to_device == 4000);
  Stream<int> expected(Iota(1000, 3), view.GetShape());
  SeqBrick(Smear()).GetResults(expected, expected);
  Strict(Smear(), On(rig)).GetResults(view, view);
  CHECK(Same(expected, Ints(memory.begin() + 1, memory.end())));
  const DeviceView absent(memory.data(), Shape{4}, rig.Name() + ":1");
  CHECK_THROWS_AS(Strict(AddOne(), On(rig)).GetResults(absent, absent), ArgumentError);
}

TEST_CASE("Stable shapes and values are specialised, changing ones are not, and variants are bounded") {
  const Rig rig(64 << 20, 2);
  const auto brick = Strict([](OutputStream<int> out, int modulus) { out.Write(out.X() % modulus); },
                            {.provider = rig.Name() + ":1"});
  const auto run = [&](int size, int modulus) {
    Ints out(size);
    const Report report = brick.GetResults(out, modulus);
    REQUIRE(out.back() == (size - 1) % modulus);
    return report.compile_seconds > 0 ? 1 : 0;
  };
  int built = 0;
  for (int size = 1; size <= 200; ++size) built += run(size, size / 2 + 1);
  CHECK(built == 1);

  rig->drag_microseconds = 8000;
  for (int step = 0; step < 5; ++step) built += run(500, 3 + step);
  CHECK(built == 2);
  for (int step = 0; step < 5; ++step) built += run(600, 7);
  CHECK(built == 3);
  built += run(600, 8);
  for (int size = 700; size < 735; ++size) {
    for (int step = 0; step < 4; ++step) built += run(size, 7);
  }
  CHECK(built == 33);
}

TEST_CASE("The divisor of a large launch is a constant from the first") {
  const auto brick =
      Strict([](OutputStream<char> out, int modulus) { out.Write(out.X() % modulus); }, {.provider = "cpu"});
  Stream<char> out(Shape{1 << 22});
  brick.GetResults(out, 7);
  // Code for any divisor would serve the next launch too.
  CHECK(brick.GetResults(out, 9).compile_seconds > 0);
  CHECK(out.Read()[8] == 8);
}

TEST_CASE("A variant that has run for long tries its tunings, and the fastest is remembered") {
  const detail::StoredKernel& stored = *GpuBrick(Smear()).Info().kernel->describe();
  const runtime::CachedKernel& kernel = runtime::CachedKernel::Of({stored.bytes, stored.size});
  const ir::Extents extents{{4096, 4096, 1}, 2};
  codegen::Request request;
  request.facts.shapes = {{ir::kDomain, extents}, {0, extents}, {1, extents}};
  // The kernel does not recurse, so this only keeps an earlier run's note from being found.
  request.facts.stack_limit = 1 + std::random_device()();
  runtime::Counters report;
  runtime::Choice choice;
  runtime::Variant variant(kernel, nullptr, request, true);
  variant.Pick(choice, report);
  CHECK_FALSE(choice.is_trial);
  const int last = static_cast<int>(choice.code->program.proposals.size()) - 1;
  const codegen::Schedule fastest = choice.code->program.proposals.back();
  REQUIRE(last > 0);
  for (int launch = 0; launch < 10 * (last + 1); ++launch) {
    choice.Record(choice.tuning == last ? 900 : 1000, extents.Size());
    variant.Pick(choice, report);
  }
  CHECK((choice.code->program.schedule == fastest && !choice.is_trial));
  runtime::Variant remembering(kernel, nullptr, request, true);
  remembering.Pick(choice, report);
  CHECK((choice.code->program.schedule == fastest && !choice.is_trial));

  SECTION("PBRICKS_TUNE=all takes each schedule in turn all the same") {
    const ScopedVariable tune("PBRICKS_TUNE", "all");
    runtime::Variant all(kernel, nullptr, request, true);
    for (int launch = 0; launch <= last; ++launch) {
      all.Pick(choice, report);
      CHECK(choice.code->program.schedule == choice.code->program.proposals[launch]);
    }
  }
  SECTION("PBRICKS_SCHEDULE forces the first of its schedules that suits") {
    const ScopedVariable forced("PBRICKS_SCHEDULE", "workers=3;workers=2 masked");
    runtime::Variant variant_forced(kernel, nullptr, request, true);
    variant_forced.Pick(choice, report);
    CHECK(Print(choice.code->program.schedule) == "workers=2 masked");
  }
}

TEST_CASE("A kernel earns compilations by its share of all kernels' time") {
  runtime::Prominence large, small, tiny;
  for (int step = 0; step < 3; ++step) {
    const std::array earned{large.Weigh(96), small.Weigh(31), tiny.Weigh(1)};
    if (step == 0) continue;
    CHECK(std::abs(earned[0] - 72) < 1e-6);
    CHECK(std::abs(earned[1] - 31.0 * 31 / 128) < 1e-6);
    CHECK(earned[2] == 1.0 / 32);
  }
  CHECK(tiny.Weigh(1) == 1);
}

TEST_CASE("Light launches follow a heavy one of their size to all cores, for a while") {
  runtime::DataWhereabouts data;
  CHECK_FALSE(data.IsSpread(10'000));
  data.NoteSpread(10'000);
  CHECK((data.IsSpread(9'900) && !data.IsSpread(100) && data.IsSpread(10'000)));
  for (int launch = 0; launch < 20; ++launch) data.IsSpread(10'000);
  CHECK_FALSE(data.IsSpread(10'000));
  data.NoteSpread(100);
  CHECK_FALSE(data.IsSpread(100));
}

TEST_CASE("A duel is fair to a challenger whose first launches are cold") {
  runtime::Duel duel;
  bool was_challenger = false;
  while (!duel.IsOver()) {
    const bool challenger = duel.IsChallengersTurn();
    const double warm = challenger ? 0.9 : 1;
    duel.Record(challenger, std::exchange(was_challenger, challenger) == challenger ? warm : 3 * warm);
  }
  CHECK(duel.ChallengerWins());
}

TEST_CASE("One provider's devices give a floating sum the same bits, whatever their speeds") {
  const Rig rig(256 << 20, 2);
  const Stream<int> in(Iota(1 << 22));
  const auto add = Strict([](InputStream<int> value,
                             Reduce<float> sum) { sum.Sum(std::sin(static_cast<float>(value.Current()))); },
                          On(rig));
  float first = 0;
  REQUIRE(add.GetResults(in, first).tasks == 2);
  rig->drag_microseconds = 100;
  for (int launch = 0; launch < 3; ++launch) {
    float sum = 0;
    CHECK(add.GetResults(in, sum).bytes_to_device == 0);
    CHECK(sum == first);
  }
}

TEST_CASE("The copy of an overlapping input stays off a device with a limit") {
  const Rig rig;
  const Shape shape{500, 500};
  Stream<int> data(Iota(shape.Size()), shape), expected = data.Clone();
  Strict(AddOne(), On(rig)).GetResults(data, data);
  Strict(Smear(), On(rig, 200'000)).GetResults(data, data);
  CHECK(rig->peak_bytes < 1'500'000);
  SeqBrick(AddOne()).GetResults(expected, expected);
  SeqBrick(Smear()).GetResults(expected, expected);
  CHECK(Same(data, expected));
}

TEST_CASE("A composed brick that is refused after one stage has written does not claim untouched data") {
  const Rig rig;
  Ints counts(10), out(2);
  const ConcurrentBrick both(Strict(AddOne(), On(rig)), Strict(Lookup(), On(rig, 100'000)));
  CHECK_THROWS_AS(both.GetResults(counts, counts, Ints{70'000, 2}, Iota(80'000), out), DeviceError);
}

TEST_CASE("Few elements with long loops make many teams") {
  const auto walk = [](int steps, OutputStream<unsigned> out) {
    unsigned state = out.X();
    for (int step = 0; step < steps; ++step) state = state * 1664525 + 1013904223;
    out.Write(state);
  };
  const detail::StoredKernel& stored = *GpuBrick(walk).Info().kernel->describe();
  const ir::Kernel& kernel = runtime::CachedKernel::Of({stored.bytes, stored.size}).Ir();
  const ir::Extents domain{{256, 1, 1}};
  const codegen::Program program = codegen::Lower(kernel, codegen::HostTarget(), {});
  CHECK(codegen::PlanDispatches(program, domain, {.end = domain.lengths})[0].TeamCount() ==
        256 / program.workers);
}

}  // namespace
}  // namespace pbricks::test
