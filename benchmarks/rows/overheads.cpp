// What a launch costs when there is almost nothing to do.
#include <unistd.h>

#include <fstream>

#include "benchmarks/bench.hpp"

namespace benchmark {
namespace {

constexpr int kLength = 1024;

void Blocking(Bench& bench) {
  pb::Stream<float> in = Random(pb::Shape{kLength}), out(in.GetShape());
  bench.Ours(kTwice, in, out);
  bench.Peers<decltype(peer::Doubling)>("Doubling", 1, kLength, bench.In(in), bench.Out<float>(out));
  bench.Measure();
}

void Queued(Bench& bench) {
  constexpr int kTimes = 500;
  pb::Stream<float> in = Random(pb::Shape{kLength}), out(in.GetShape());
  bench.OursBy([&](const pb::Options& options) {
    return [&, brick = pb::GpuBrick(kTwice, options)] {
      for (int i = 1; i < kTimes; ++i) brick.Launch(in, out);
      return brick.Launch(in, out).Wait();
    };
  });
  bench.Peers<decltype(peer::Doubling)>("Doubling", kTimes, kLength, bench.In(in), bench.Out<float>(out));
  bench.Repeats(kTimes);
  bench.Measure();
}

double ResidentMebibytes() {
  double mapped = 0, resident = 0;
  if (!(std::ifstream("/proc/self/statm") >> mapped >> resident))
    throw std::runtime_error("cannot read /proc/self/statm");
  return resident * getpagesize() / (1 << 20);
}

void MemoryGrowth(Bench& bench) {
  const int launches = bench.Size({.cpu = 1'000'000, .gpu = 1'000'000, .quick = 20'000});
  pb::Stream<float> in = Random(pb::Shape{kLength}), out(in.GetShape());
  const pb::GpuBrick brick(kTwice, bench.GetOptions());
  const auto launch = [&](int times) {
    for (int i = 1; i <= times; ++i) {
      if (i % 10 == 0) {
        brick.GetResults(in, out);
      } else {
        brick.Launch(in, out);
      }
    }
  };
  launch(10'000);
  const double before = ResidentMebibytes();
  launch(launches);
  bench.Record({.against = "after " + std::to_string(launches) + " launches",
                .value = ResidentMebibytes() - before,
                .unit = "MiB",
                .bound = 1});
}

const bool kAdded = AddRows({
    {"get-results", Blocking, Targets{{{"openmp"}, 1}}, Targets{{{"driver"}, 1 / 1.3}}},
    {"launch", Queued, kNotThere, Targets{{{"driver"}, 1 / 1.3}}},
    {"memory-growth", MemoryGrowth, Targets{}, Targets{}},
});

}  // namespace
}  // namespace benchmark
