#include "runtime/host/cores.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <tuple>

#include "runtime/host/crew.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {

int ThreadsFor(std::int64_t count) {
  return count == 1 || KeepToThisCore::Applies()
             ? 1
             : static_cast<int>(
                   std::min<std::int64_t>(count, std::min(Cores(), tbb::this_task_arena::max_concurrency())));
}

void OnAllCores(std::int64_t count, bool is_even, const RangeWork& work) {
  if (count == 1 || KeepToThisCore::Applies()) return work(0, count);
  if (TryOnCrew(count, is_even, work)) return;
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
