#include "benchmarks/timing.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace benchmark {
namespace {

constexpr int kRounds = 5;
// Short runs are timed in batches this long, which the clock can resolve.
constexpr double kShortestSample = 100e-6;

// Lets the last contender's workers stop spinning.
void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(6)); }

void TakeTurn(Contender& contender, double length) {
  Pause();
  const int batch = 1 + static_cast<int>(kShortestSample / contender.seconds);
  // The first run of a turn wakes the workers, so only a long one may be the only one.
  const int least = contender.seconds < 0.05 ? 2 : 1;
  double spent = 0;
  for (int sample = 0; sample < least || spent < length; ++sample) {
    const double seconds = Seconds([&] {
      for (int i = 0; i < batch; ++i) contender.run();
    });
    contender.seconds = std::min(contender.seconds, seconds / batch);
    spent += seconds;
  }
}

}  // namespace

double Seconds(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void WarmUp(Contender& contender, double seconds) {
  if (!contender.run) return;
  Pause();
  double spent = 0;
  // A peer's first run may start its library, as cuBLAS's does, so only a very slow one gets no second.
  for (int runs = 0; contender.is_brick ? spent < seconds : runs < 3 && spent < (runs == 1 ? 1 : 0.1);
       ++runs) {
    int compilations = 0;
    const double taken = Seconds([&] { compilations = contender.run(); });
    contender.seconds = std::min(contender.seconds, taken);
    if (compilations == 0) spent += taken;
  }
}

void Race(std::vector<Contender>& contenders, double budget) {
  const double turn = budget / kRounds / contenders.size();
  for (int round = 0; round < kRounds; ++round) {
    for (Contender& contender : contenders) {
      // One that is slow sits out once it has had the whole budget. A peer's warm-up counts as a turn.
      const int turns = contender.is_brick ? round : round + 1;
      if (contender.run && turns * contender.seconds < budget) TakeTurn(contender, turn);
    }
  }
}

}  // namespace benchmark
