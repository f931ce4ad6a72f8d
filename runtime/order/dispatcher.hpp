#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace pbricks::runtime {

/// Starts deferred operations on a few threads, and lets them end before the process exits.
class Dispatcher {
 public:
  /// While one lives, another thread may serve. A program's callback can wait for anything, also for a launch
  /// that has no thread yet.
  class Stall {
   public:
    Stall();
    Stall(const Stall&) = delete;
    Stall& operator=(const Stall&) = delete;
    ~Stall();
  };

  static Dispatcher& Get();

  /// Announces one call of Add. True if so much is waiting that the caller should slow down.
  bool Expect();
  /// `step` does not throw, and waits only for what is already running.
  void Add(std::function<void()> step);
  void AwaitAll();

 private:
  void Recruit(std::unique_lock<std::mutex>& lock);
  void Serve();

  std::mutex mutex_;
  std::condition_variable emptied_;
  std::deque<std::function<void()>> ready_;
  int expected_ = 0;
  int threads_ = 0;
  int stalls_ = 0;
  bool awaited_at_exit_ = false;
};

}  // namespace pbricks::runtime
