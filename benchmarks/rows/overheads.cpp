// What a launch costs when there is almost nothing to do.
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <fstream>
#include <thread>

#include "benchmarks/bench.hpp"
#include "benchmarks/modules.hpp"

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

/// The processor time that the whole process uses while it sleeps after `launch`.
double IdleSeconds(const std::function<void()>& launch) {
  constexpr int kTimes = 5;
  std::clock_t used = 0;
  for (int i = 0; i < kTimes; ++i) {
    for (int again = 0; again < 10; ++again) launch();
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
    used += std::clock() - before;
  }
  return static_cast<double>(used) / CLOCKS_PER_SEC / kTimes;
}

void IdleWorkers(Bench& bench) {
  const Peer& openmp = OpenPeer("openmp");
  if (openmp.modules.empty()) return bench.Record({.note = "openmp skipped (" + openmp.absence + ")"});
  auto* doubling = reinterpret_cast<decltype(peer::Doubling)*>(openmp.modules[0].Find("Doubling"));
  const int n = 1 << 22;
  std::vector<float> in(n), out(n);
  const pb::GpuBrick brick(kTwice, bench.GetOptions());
  const double ours = IdleSeconds([&] { brick.GetResults(in, out); });
  const double theirs = IdleSeconds([&] { doubling(1, n, in.data(), out.data()); });
  bench.Record(
      {.against = "openmp", .value = theirs / ours, .bound = 1, .seconds = ours, .peer_seconds = theirs});
}

const bool kAdded = AddRows({
    {"get-results", Blocking, Targets{{{"openmp"}, 1}}, Targets{{{"driver"}, 1 / 1.3}}},
    {"launch", Queued, kNotThere, Targets{{{"driver"}, 1 / 1.3}}},
    {"idle-workers", IdleWorkers, Targets{}, kNotThere},
    {"memory-growth", MemoryGrowth, Targets{}, Targets{}},
});

}  // namespace
}  // namespace benchmark
