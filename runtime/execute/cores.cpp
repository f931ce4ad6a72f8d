#include "runtime/execute/cores.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace pbricks::runtime {

void OnAllCores(std::int64_t count, bool is_even,
                const std::function<void(std::int64_t, std::int64_t)>& work) {
  if (count == 1) return work(0, 1);
  using Range = tbb::blocked_range<std::int64_t>;
  const auto body = [&](const Range& range) { work(range.begin(), range.end()); };
  // While it waits, this thread must not take up a task of the user's that launches on our streams,
  // and the cancellation of the user's tasks must not skip ours.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group_context context(tbb::task_group_context::isolated);
    if (is_even) {
      tbb::parallel_for(Range(0, count), body, tbb::static_partitioner(), context);
    } else {
      tbb::parallel_for(Range(0, count), body, tbb::auto_partitioner(), context);
    }
  });
}

}  // namespace pbricks::runtime
