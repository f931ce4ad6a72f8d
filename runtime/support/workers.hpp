// Threads for work that blocks on devices or on other launches, which must not occupy oneTBB's.
#pragma once

#include <functional>

namespace pbricks::runtime {

/// Starts `work`, which does not throw, on another thread; on this one if there can be no other.
void Post(std::function<void()> work);

/// While one lives, its thread works for `owner`, and so do those that RunTogether starts for it.
class Errand {
 public:
  explicit Errand(const void* owner);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand();

  /// True if this thread works for `owner`, also through other errands.
  static bool IsFor(const void* owner);
  static bool Any();

 private:
  const void* owner_;
  const Errand* outer_;
};

/// Calls `work` with each number below `count` at the same time, and waits for all. Throws the
/// exception of the lowest that failed.
void RunTogether(int count, const std::function<void(int)>& work);

/// How many threads should copy to or from one device.
int TransferThreads();

}  // namespace pbricks::runtime
