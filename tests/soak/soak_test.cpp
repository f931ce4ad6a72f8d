// Eight threads launch random kernels, shapes and providers. PBRICKS_SOAK_SECONDS makes it last.
#include <malloc.h>

#include <algorithm>
#include <array>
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

std::int64_t HeapBytes() {
  const auto heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

TEST_CASE("Threads that launch at random get right results in bounded memory") {
  const char* setting = std::getenv("PBRICKS_SOAK_SECONDS");
  const std::chrono::duration<double> length(setting != nullptr ? std::stod(setting) : 0);
  std::set<std::string> present{"cpu", "native", "seq"};
  for (const auto& device : Devices()) {
    if (device.provider != "cpu" && IsAvailable(device.provider))
      present.insert({device.provider, device.provider + "+cpu"});
  }
  const std::vector<std::string> providers(present.begin(), present.end());
  constexpr std::array kTrials = {Trial<0>, Trial<1>, Trial<2>, Trial<3>, Trial<4>, Trial<5>};

  constexpr int kThreads = 8, kTrialsOfThread = 60, kMostRounds = 100;
  std::mutex mutex;
  std::set<std::string> problems;
  int rounds = 0;
  const auto run_round = [&] {
    std::array<std::jthread, kThreads> threads;
    for (int seed = kThreads * rounds++; std::jthread& thread : threads) {
      thread = std::jthread([&, random = Random(++seed)]() mutable {
        for (int trial = 0; trial < kTrialsOfThread; ++trial) {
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

  // The heap grows while kernels compile and pools fill, and then it must rest. A leak never lets it.
  constexpr int kCalmRounds = 3, kBytesOfTrial = 48;
  std::vector<std::int64_t> heap;
  const auto is_calm = [&] {
    return std::ssize(heap) > kCalmRounds && heap.back() - heap.end()[-1 - kCalmRounds] <
                                                 kCalmRounds * kThreads * kTrialsOfThread * kBytesOfTrial;
  };
  for (; !is_calm() && rounds < kMostRounds; heap.push_back(HeapBytes())) run_round();
  CAPTURE(heap);
  REQUIRE(is_calm());

  const auto start = std::chrono::steady_clock::now();
  while (std::chrono::steady_clock::now() < start + length / 2) run_round();
  const std::int64_t halfway = HeapBytes();
  while (std::chrono::steady_clock::now() < start + length) run_round();
  std::printf("%d rounds on %zu providers; the heap has %.1f MiB\n", rounds, providers.size(),
              static_cast<double>(HeapBytes()) / (1 << 20));
  REQUIRE(HeapBytes() < halfway + (8 << 20));
  REQUIRE(problems == std::set<std::string>{});
}

}  // namespace
}  // namespace pbricks::test
