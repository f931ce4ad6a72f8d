// Eight threads launch random kernels, shapes and providers. PBRICKS_SOAK_SECONDS sets for how long.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

using Ints = std::vector<int>;
using Random = std::mt19937;

/// Each member of the family has its own loop count, neighbours and way of ending.
template <int Member>
struct Kernel {
  int scale;

  void operator()(InputStream<int> in, GatherStream<int> table, OutputStream<int> out,
                  Reduce<std::int64_t> total) const {
    int value = in.Neighbor(Member % 3 - 1, Member % 2) * scale + out.X();
    if constexpr (Member % 2 == 0) value += table[in.Current()];
    for (int trip = in.Current() % (Member + 1); trip > 0; --trip) value = value % 1009 * 3 + trip;
    out.Write(value);
    if constexpr (Member >= 2) total.Sum(value);
  }
};

/// Gives what went wrong, or nothing.
template <int Member>
std::string Trial(Random& random, const std::string& provider) {
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  // Shapes that recur get specialised.
  const Shape shape = below(4) == 0 ? Shape{64, 100 + below(3)} : Shape{1 + below(40), 1 + below(300)};
  Ints values(shape.Size());
  std::ranges::generate(values, [&] { return below(50); });
  const int faulty = Member % 2 == 0 && below(10) == 0 ? below(static_cast<int>(values.size())) : -1;
  if (faulty >= 0) values[faulty] = 50;
  const Stream<int> in(values, shape), table(Iota(50, below(100)));
  const Kernel<Member> kernel{below(9)};

  Stream<int> out(shape), expected(shape);
  Stream<std::int64_t> total(Shape{1});
  const auto brick = Strict(kernel, {.provider = provider});
  try {
    if (below(2) == 0) {
      brick.GetResults(in, table, out, total);
    } else {
      brick.Launch(in, table, out, total).Wait();
    }
  } catch (const KernelError& error) {
    return error.Index() == faulty ? "" : error.what();
  }
  if (faulty >= 0) return "a bad index went unreported";
  std::int64_t expected_total = 0;
  SeqBrick(kernel).GetResults(in, table, expected, expected_total);
  return out.ToVector() == expected.ToVector() && total.Read()[0] == expected_total ? "" : "wrong result";
}

double HeapMebibytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

TEST_CASE("Threads that launch at random get right results in bounded memory") {
  const char* setting = std::getenv("PBRICKS_SOAK_SECONDS");
  const std::chrono::duration<double> length(setting != nullptr ? std::stod(setting) : 2);
  std::set<std::string> present{"cpu", "native", "seq"};
  for (const auto& device : Devices()) {
    if (device.provider != "cpu" && IsAvailable(device.provider))
      present.insert({device.provider, device.provider + "+cpu"});
  }
  const std::vector<std::string> providers(present.begin(), present.end());
  constexpr std::array kTrials = {Trial<0>, Trial<1>, Trial<2>, Trial<3>, Trial<4>, Trial<5>};

  std::atomic<std::int64_t> trials = 0;
  std::mutex mutex;
  std::set<std::string> problems;
  const auto soak = [&](int seed) {
    const auto end = std::chrono::steady_clock::now() + length / 2;
    std::array<std::jthread, 8> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&, random = Random(++seed)]() mutable {
        for (; std::chrono::steady_clock::now() < end; ++trials) {
          const std::string& provider = providers[random() % providers.size()];
          std::string problem;
          try {
            problem = kTrials[random() % kTrials.size()](random, provider);
          } catch (const std::exception& error) {
            problem = error.what();
          }
          const std::scoped_lock lock(mutex);
          if (!problem.empty()) problems.insert(problem.append(" on ").append(provider));
        }
      });
    }
  };
  soak(0);
  const double halfway = HeapMebibytes();
  soak(100);
  std::printf("%lld trials on %zu providers; heap %.1f MiB halfway, %.1f MiB at the end\n",
              static_cast<long long>(trials), providers.size(), halfway, HeapMebibytes());
  REQUIRE(problems == std::set<std::string>{});
  REQUIRE(trials >= 8);
  // A short run is still compiling in its second half.
  if (length.count() >= 120) REQUIRE(HeapMebibytes() < halfway + 8);
}

}  // namespace
}  // namespace pbricks::test
