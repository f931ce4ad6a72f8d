#pragma once

#include <atomic>
#include <mutex>

namespace pbricks::runtime {

/// Like std::call_once, for an action that may throw and be tried again. In a program under ThreadSanitizer,
/// std::call_once would hang on that second try.
class Once {
 public:
  template <class Action>
  void Do(const Action& action) {
    if (done_) return;
    const std::scoped_lock lock(mutex_);
    if (done_) return;
    action();
    done_ = true;
  }

 private:
  std::atomic<bool> done_ = false;
  std::mutex mutex_;
};

}  // namespace pbricks::runtime
