// TBB's workers, serving one launch at a time. Each starts on its own stretch of the range, which its cache
// may still hold from the last launch, and then helps with the others'.
//
// A short launch costs what its cache lines take to travel between cores, so it moves few. The caller
// publishes one line, the notice. A worker claims parts of its stretch in a line that stays in its own cache,
// and counts what it has finished in another, which the caller watches.
//
// Nothing is reset between launches. Each numbers its positions from a base above all earlier ones, so a
// worker that comes late finds every position of its notice claimed, and never calls work that has ended.
#include "runtime/host/crew.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "codegen/cores.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using std::memory_order::acquire;
using std::memory_order::relaxed;
using std::memory_order::release;

/// Waking TBB's sleeping workers can take half a millisecond in a virtual machine, so they wait this
/// long for the next launch before they go back to TBB.
constexpr std::chrono::microseconds kLinger{1000};

/// Helping with another's stretch moves its data to the helper's cache, and back at the next launch. That
/// costs more than it gains if stretches are even and shorter than this ("cg", "jacobi-small").
constexpr std::chrono::microseconds kShortStretch{50};
/// An owner that is awake may still start this late.
constexpr std::chrono::microseconds kLateness{3};

/// Processors fetch lines in pairs.
constexpr std::size_t kLine = 64, kApart = 2 * kLine;
constexpr int kPollsPerYield = 256;

/// Leaves a shared core to its other thread for a moment.
void Pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Polls `done`, leaving the core to any other thread that wants it. False if it took too long.
template <class Done>
bool Await(const Done& done) {
  Clock::time_point deadline;
  for (int polls = 1; !done(); ++polls) {
    Pause();
    if (polls % kPollsPerYield != 0) continue;
    if (polls == kPollsPerYield) deadline = Clock::now() + kLinger;
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

/// One launch.
struct Order {
  std::uint64_t base = 0;
  std::int64_t count = 0;
  bool is_even = false;
  RangeWork::Call call = nullptr;
  const void* object = nullptr;
};

/// The latest order, under a sequence lock whose number is the base.
class alignas(kApart) Notice {
 public:
  void Post(const Order& order, std::size_t bytes) {
    base_.store(0, relaxed);
    count_.store(order.count, release);
    is_even_.store(order.is_even, release);
    call_.store(order.call, release);
    object_.store(order.object, release);
    bytes_.store(bytes, release);
    base_.store(order.base, release);
  }

  /// Replaces `order` if there is a later one, and starts to fetch its work.
  bool Update(Order& order) const {
    const std::uint64_t base = base_.load(acquire);
    if (base <= order.base) return false;
    const Order later{base, count_.load(acquire), is_even_.load(acquire), call_.load(acquire),
                      object_.load(acquire)};
    const std::size_t bytes = bytes_.load(acquire);
    if (base_.load(relaxed) != base) return false;
    order = later;
    for (std::size_t at = 0; at < bytes; at += kLine)
      __builtin_prefetch(static_cast<const char*>(order.object) + at);
    return true;
  }

 private:
  std::atomic<std::uint64_t> base_ = 0;
  std::atomic<std::int64_t> count_ = 0;
  std::atomic<bool> is_even_ = false;
  std::atomic<RangeWork::Call> call_ = nullptr;
  std::atomic<const void*> object_ = nullptr;
  std::atomic<std::size_t> bytes_ = 0;
};

class Crew {
 public:
  Crew() : size_(Cores()), stretches_(size_), due_(size_), arena_(Cores()) {}

  bool TryRun(std::int64_t count, bool is_even, const RangeWork& work) {
    const auto allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
    if (tbb::this_task_arena::max_concurrency() < size_ || std::cmp_less(allowed, size_) ||
        taken_.exchange(true, acquire))
      return false;
    const Order order{next_base_, count, is_even, work.call, work.object};
    notice_.Post(order, work.bytes);
    next_base_ += count + 1;
    for (int index = 0; index < size_; ++index) due_[index] += Begin(order, index + 1) - Begin(order, index);
    Recruit(std::min<std::int64_t>(size_, count) - 1);
    Lead(order);
    std::exception_ptr error;
    if (failed_) {
      error = std::exchange(error_, nullptr);
      failed_ = false;
    }
    taken_.store(false, release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Stretch {
    /// An order's base, plus the positions of this stretch that were claimed in that order.
    alignas(kApart) std::atomic<std::uint64_t> claimed = 0;
    /// Positions of all orders.
    alignas(kApart) std::atomic<std::uint64_t> finished = 0;
  };

  std::int64_t Begin(const Order& order, int stretch) const { return order.count * stretch / size_; }
  bool StaysHome(const Order& order, Clock::duration own) const {
    return order.is_even && order.count >= size_ && own < kShortStretch;
  }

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
    const int own = tbb::this_task_arena::current_thread_index() % size_;
    for (Order order; Await([&] { return notice_.Update(order); });) {
      if (!StaysHome(order, ServeOwn(order, own))) ServeOthers(order, own);
    }
    --helpers_;
  }

  /// In a short launch, the caller takes over the others' stretches only when they are well behind.
  void Lead(const Order& order) {
    if (const Clock::duration own = ServeOwn(order, 0); StaysHome(order, own)) {
      for (const auto deadline = Clock::now() + own + kLateness; Clock::now() < deadline; Pause()) {
        if (IsFinished()) return;
      }
    }
    ServeOthers(order, 0);
    if (Await([this] { return IsFinished(); })) return;
    is_asleep_ = true;
    for (int seen = calls_; !IsFinished(); seen = calls_) calls_.wait(seen);
    is_asleep_ = false;
  }

  /// It has no early exit, so that all the lines travel at once.
  bool IsFinished() const {
    std::uint64_t missing = 0;
    for (int index = 0; index < size_; ++index) missing |= due_[index] - stretches_[index].finished;
    return missing == 0;
  }

  Clock::duration ServeOwn(const Order& order, int own) {
    const auto begin = Clock::now();
    Serve(order, own);
    return Clock::now() - begin;
  }

  void ServeOthers(const Order& order, int own) {
    for (int step = 1; step < size_; ++step) Serve(order, (own + step) % size_);
  }

  void Serve(const Order& order, int index) {
    Stretch& stretch = stretches_[index];
    const std::int64_t first = Begin(order, index);
    const std::uint64_t end = order.base + (Begin(order, index + 1) - first);
    std::uint64_t served = 0;
    for (std::uint64_t seen = stretch.claimed.load(relaxed), at = 0;
         (at = std::max(seen, order.base)) < end;) {
      const std::uint64_t length = std::max<std::uint64_t>((end - at) / (order.is_even ? 4 : 16), 1);
      if (!stretch.claimed.compare_exchange_weak(seen, at + length, relaxed)) continue;
      const std::int64_t begin = first + static_cast<std::int64_t>(at - order.base);
      Work(order, begin, begin + static_cast<std::int64_t>(length));
      served += length;
      seen = at + length;
    }
    if (served == 0) return;
    stretch.finished += served;
    if (!is_asleep_) return;
    ++calls_;
    calls_.notify_one();
  }

  void Work(const Order& order, std::int64_t begin, std::int64_t end) {
    try {
      if (!failed_) order.call(order.object, begin, end);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  Notice notice_;

  // All threads read these, and they seldom change.
  const int size_;
  std::vector<Stretch> stretches_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> is_asleep_ = false;
  std::atomic<int> calls_ = 0;  ///< Changes to wake the caller.
  std::atomic<int> helpers_ = 0;
  std::exception_ptr error_;

  // These are the caller's.
  alignas(kApart) std::atomic<bool> taken_ = false;
  std::uint64_t next_base_ = 1;
  std::vector<std::uint64_t> due_;  ///< What Stretch::finished is when the present order is.
  tbb::task_arena arena_;
};

}  // namespace

int Cores() {
  // TBB counts the cores that the process may run on, but knows of no quota of processor time.
  static const int cores = std::min(codegen::UsableCores(), tbb::info::default_concurrency());
  return cores;
}

bool TryOnCrew(std::int64_t count, bool is_even, const RangeWork& work) {
  // Never destroyed, because its workers may outlast main.
  static auto* const crew = new Crew;
  return crew->TryRun(count, is_even, work);
}

}  // namespace pbricks::runtime
