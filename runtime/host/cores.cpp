#include "runtime/host/cores.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "codegen/cores.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using Work = std::function<void(std::int64_t, std::int64_t)>;

/// Waking TBB's sleeping workers can take half a millisecond in a virtual machine, so they wait this
/// long for the next launch before they go back to TBB.
constexpr std::chrono::microseconds kLinger{1000};

/// Helping with another's stretch moves its data to the helper's cache, and back at the next launch. That
/// costs more than it gains if stretches are even and shorter than this ("cg", "jacobi-small").
constexpr std::chrono::microseconds kShortStretch{50};
/// An owner that is awake may still start this late.
constexpr std::chrono::microseconds kLateness{3};

/// TBB counts the cores that the process may run on, but knows of no quota of processor time.
int Cores() {
  static const int cores = std::min(codegen::UsableCores(), tbb::info::default_concurrency());
  return cores;
}

/// Polls `done`, leaving the core to any other thread that wants it. False if it took too long.
template <class Done>
bool Await(const Done& done) {
  const auto deadline = Clock::now() + kLinger;
  for (int polls = 1; !done(); ++polls) {
    if (polls % 1024 != 0) continue;
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

/// TBB's workers, serving one launch at a time. Each starts on its own stretch of the range, which
/// its cache may still hold from the last launch, and then helps with the others'.
class Crew {
 public:
  Crew() : arena_(Cores()), stretches_(Cores()) {}

  /// False if another launch has the crew, or the program has limited TBB's threads.
  bool TryRun(std::int64_t count, bool is_even, const Work& work) {
    const auto size = std::ssize(stretches_);
    const auto allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
    if (tbb::this_task_arena::max_concurrency() < size || allowed < stretches_.size() ||
        taken_.exchange(true))
      return false;
    for (std::int64_t i = 0; i < size; ++i) {
      stretches_[i].next.store(count * i / size, std::memory_order_relaxed);
      stretches_[i].end = count * (i + 1) / size;
    }
    work_ = &work;
    shares_ = is_even ? 4 : 16;
    stays_home_ = is_even && count >= size;
    ++turn_;
    Recruit(std::min(size, count) - 1);
    Lead();
    ++turn_;
    for (Stretch& stretch : stretches_) {
      if (stretch.helpers == 0 || Await([&] { return stretch.helpers == 0; })) continue;
      for (int inside = stretch.helpers; inside != 0; inside = stretch.helpers) stretch.helpers.wait(inside);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_ = false;
    taken_ = false;
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  /// Each has a cache line of its own, so a short launch makes no thread wait for a line that all write.
  struct alignas(64) Stretch {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
    std::atomic<int> helpers = 0;  ///< Those of this launch that started here and are still at work.
  };

  void Recruit(std::int64_t wanted) {
    if (helpers_ >= wanted) return;
    try {
      const BlockedSignals blocked;
      while (helpers_ < wanted) {
        arena_.enqueue([this] { Help(); });
        ++helpers_;
      }
    } catch (const std::exception&) {
      return;  // The caller does the work of those that are missing.
    }
  }

  void Help() {
    const std::size_t own = tbb::this_task_arena::current_thread_index() % stretches_.size();
    std::uint64_t served = 0, turn = 0;
    while (Await([&] { return (turn = turn_) % 2 == 1 && turn != served; })) {
      // Either the caller sees this helper before it leaves, or the helper sees that the launch is over.
      ++stretches_[own].helpers;
      if (turn_ == turn) Follow(own);
      --stretches_[own].helpers;
      stretches_[own].helpers.notify_one();
      served = turn;
    }
    --helpers_;
  }

  /// In a short launch, the caller takes over the others' stretches only when they are well behind.
  void Lead() {
    const Clock::duration own = ServeOwn(0);
    if (stays_home_ && own < kShortStretch) {
      const auto deadline = Clock::now() + own + kLateness;
      for (const Stretch& stretch : stretches_) {
        while (stretch.next < stretch.end && Clock::now() < deadline) {
        }
      }
    }
    Serve(1, stretches_.size() - 1);
  }

  void Follow(std::size_t own) {
    const bool is_short = ServeOwn(own) < kShortStretch;
    if (!stays_home_ || !is_short) Serve(own + 1, stretches_.size() - 1);
  }

  Clock::duration ServeOwn(std::size_t own) {
    const auto begin = Clock::now();
    Serve(own, 1);
    return Clock::now() - begin;
  }

  void Serve(std::size_t first, std::size_t count) {
    try {
      for (std::size_t i = 0; i < count; ++i) {
        Stretch& stretch = stretches_[(first + i) % stretches_.size()];
        for (std::int64_t left = 0; !failed_ && (left = stretch.end - stretch.next) > 0;) {
          const std::int64_t length = std::max<std::int64_t>(left / shares_, 1);
          const std::int64_t begin = stretch.next.fetch_add(length);
          if (begin < stretch.end) (*work_)(begin, std::min(begin + length, stretch.end));
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  tbb::task_arena arena_;
  std::vector<Stretch> stretches_;
  const Work* work_ = nullptr;
  std::int64_t shares_ = 1;
  bool stays_home_ = false;
  std::exception_ptr error_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> taken_ = false;
  std::atomic<int> helpers_ = 0;
  alignas(64) std::atomic<std::uint64_t> turn_ = 0;  ///< Odd while work may be taken.
};

}  // namespace

int ThreadsFor(std::int64_t count) {
  return count == 1 || KeepToThisCore::Applies()
             ? 1
             : static_cast<int>(
                   std::min<std::int64_t>(count, std::min(Cores(), tbb::this_task_arena::max_concurrency())));
}

void OnAllCores(std::int64_t count, bool is_even, const Work& work) {
  if (count == 1 || KeepToThisCore::Applies()) return work(0, count);
  // Never destroyed, because its workers may outlast main.
  static auto* const crew = new Crew;
  if (crew->TryRun(count, is_even, work)) return;
  using Range = tbb::blocked_range<std::int64_t>;
  // TBB may start threads whenever this one schedules, but not while it works.
  const BlockedSignals blocked;
  // TBB orders the tasks already. These two let ThreadSanitizer see that order.
  std::atomic<bool> offered, finished;
  const auto serve = [&, caller = std::this_thread::get_id()](const Range& range) {
    std::ignore = offered.load();
    const bool is_caller = std::this_thread::get_id() == caller;
    if (is_caller) blocked.Lift();
    work(range.begin(), range.end());
    if (is_caller) BlockedSignals::Resume();
    finished.exchange(true);
  };
  // While it waits, this thread must not take up a task of the user's that launches on our streams,
  // and the cancellation of the user's tasks must not skip ours.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group_context context(tbb::task_group_context::isolated);
    offered = true;
    tbb::parallel_for(Range(0, count), serve, context);
    std::ignore = finished.load();
  });
}

}  // namespace pbricks::runtime
