// Threads for work that blocks on devices or on other launches, which must not occupy oneTBB's.
#pragma once

#include <functional>

namespace pbricks::runtime {

/// Starts `work`, which does not throw, on another thread; on this one if there can be no other.
void Post(std::function<void()> work);

class Operation;

/// While one lives, its thread works for `owner`, and so do those that RunTogether starts for it. A kernel or
/// callback that launches nests one errand in another.
class Errand {
 public:
  explicit Errand(const Operation* owner);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand();

  /// This thread's, or null.
  static const Errand* Innermost();
  static bool Any() { return Innermost() != nullptr; }
  /// True if this thread works for `owner`, also through other errands.
  static bool IsFor(const Operation* owner);

  const Operation* Owner() const { return owner_; }
  const Errand* Outer() const { return outer_; }

 private:
  const Operation* owner_;
  const Errand* outer_;
};

/// While one lives, its thread helps with another thread's errand.
class SharedErrand {
 public:
  explicit SharedErrand(const Errand* errand);
  SharedErrand(const SharedErrand&) = delete;
  SharedErrand& operator=(const SharedErrand&) = delete;
  ~SharedErrand();

 private:
  const Errand* own_;
};

/// Calls `work` with each number below `count` at the same time, and waits for all. Throws the
/// exception of the lowest that failed.
void RunTogether(int count, const std::function<void(int)>& work);

/// How many threads should copy to or from one device.
int TransferThreads();

}  // namespace pbricks::runtime
