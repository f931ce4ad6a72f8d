#include "runtime/devices/feeder.hpp"

#include <thread>
#include <utility>

#include "codegen/cores.hpp"
#include "runtime/support/trace.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

constexpr unsigned kEnded = 1U << 31;
constexpr unsigned kMostOrders = 512;
/// A burst starts after this many launches, each this soon after the last, and ends after a longer pause.
constexpr int kHurriedLaunches = 12;
constexpr double kHurry = 20e-6;
constexpr double kPause = 100e-6;

}  // namespace

void Feeder::Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) {
  if (in_burst_) {
    if (TryPlace(module, teams, arguments)) return;
    Finish();
  }
  if (!IsHurried()) return queue_.Launch(module, teams, arguments);
  if (!burst_) burst_ = std::make_shared<Burst>();
  burst_->orders.resize(kMostOrders);
  burst_->placed = 0;
  TryPlace(module, teams, arguments);
  std::function<void()> serve = [burst = burst_, &queue = queue_] { burst->Serve(queue); };
  burst_->serving = true;
  Post(std::move(serve));
  in_burst_ = true;
}

bool Feeder::IsHurried() {
  static const bool kHasSpareCore = codegen::UsableCores() > 1;
  const double now = Now();
  hurried_ = kHasSpareCore && now - std::exchange(last_launch_, now) < kHurry ? hurried_ + 1 : 0;
  return hurried_ >= kHurriedLaunches;
}

bool Feeder::TryPlace(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) {
  unsigned count = burst_->placed.load(std::memory_order_relaxed);
  if (count >= kMostOrders) return false;
  Order& order = burst_->orders[count];
  order.module = &module;
  order.teams = teams;
  order.arguments.assign(arguments.begin(), arguments.end());
  return burst_->placed.compare_exchange_strong(count, count + 1);
}

void Feeder::Burst::Serve(Queue& queue) noexcept {
  try {
    double idle_since = 0;
    for (unsigned done = 0, seen = 0; (seen = placed) != (done | kEnded);) {
      if (seen == done) {
        if (idle_since == 0) idle_since = Now();
        if (Now() - idle_since > kPause) placed.compare_exchange_strong(seen, done | kEnded);
        continue;
      }
      for (; done < (seen & ~kEnded); ++done)
        queue.Launch(*orders[done].module, orders[done].teams, orders[done].arguments);
      queue.Start();
      idle_since = 0;
    }
  } catch (...) {
    error = std::current_exception();
    placed |= kEnded;
  }
  serving = false;
}

void Feeder::Stop() noexcept {
  hurried_ = 0;
  if (!std::exchange(in_burst_, false)) return;
  burst_->placed |= kEnded;
  // A driver whose queue is full blocks for as long as a kernel runs.
  for (const double begin = Now(); burst_->serving;) {
    if (Now() - begin < 2e-3) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

void Feeder::Finish() {
  Stop();
  if (burst_ && burst_->error) std::rethrow_exception(std::exchange(burst_->error, nullptr));
}

}  // namespace pbricks::runtime
