#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "codegen/small_vector.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/order/work.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {

class Channel;

struct Use {
  Storage* storage = nullptr;
  bool writes = false;
};
using Uses = codegen::SmallVector<Use, 8>;

/// A launch, fill or copy, in its place among the others that use the same storages. Readers follow
/// the last writer, and a writer follows the readers too. An error travels on to the operations that
/// use the failed one's results until somebody has been thrown it.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  /// Takes the next place in every storage's order at once. Follow it with Submit or SubmitHere.
  static std::shared_ptr<Operation> Enter(Uses uses);

  /// Does the work when its turn comes, and keeps the report or error for Wait.
  void Submit(std::unique_ptr<Work> work, Counters counters);
  /// The same on this thread, blocking.
  void SubmitHere(std::unique_ptr<Work> work, Counters counters);

  /// Enters, and calls `action` on this thread when its turn comes. It throws an inherited error in place of
  /// that.
  template <class Action>
  static void RunInTurn(Uses uses, const Action& action) {
    if (uses.empty()) return action();
    Enter(std::move(uses))->RunHere(action);
  }

  /// Blocks until it is done.
  void Finish();
  /// Finishes it, then throws its own error, or else an inherited one.
  const Counters& Wait();
  /// Once it is done: it has failed, or has used the results of a failure that nobody had been thrown.
  bool HasFailed() const { return !failures_.empty(); }
  /// Never blocks.
  bool Poll();
  bool IsDone() const { return state_.load(std::memory_order_acquire) == State::kDone; }
  /// Appends the operations that it follows, unless it is done.
  void ListDependencies(std::vector<std::shared_ptr<Operation>>& list);

  /// Waits for a storage's writer and, `for_writing`, its readers. Throws an error that it inherits.
  static void AwaitUsers(Storage& storage, bool for_writing);
  /// Lets the operations on a storage that nobody will wait for end, so that they release it. Until
  /// then it counts towards the backlog.
  static void Abandon(Storage& storage);

 private:
  friend Channel;

  enum class State : std::uint8_t { kPending, kQueued, kDone };
  struct Failure;
  struct Dependency {
    std::shared_ptr<Operation> operation;
    bool produces;  ///< It wrote something that this one uses.
  };
  using Dependencies = codegen::SmallVector<Dependency, 4>;

  template <class Action>
  void RunHere(const Action& action) {
    TakeTurn();
    try {
      ThrowInherited();
      const Errand errand(this);
      action();
    } catch (...) {
      Complete(nullptr);
      throw;
    }
    Complete(nullptr);
  }

  static bool IsInputOfErrand(const Storage& storage);

  void Follow(const std::shared_ptr<Operation>& earlier, bool produces);
  void FinishDependencies();
  /// The same for an operation that is about to run here. If the wait is refused, it will end with no work.
  void TakeTurn();
  void ThrowInherited();
  void ThrowUnseen();

  void Defer();
  void Unblock();
  /// Once all that it follows is queued or done.
  void Start();
  bool TryQueue(bool may_block);
  void RunWork();
  void Advance(State state);
  void Complete(const std::exception_ptr& error);

  Uses uses_;
  Dependencies dependencies_;
  std::unique_ptr<Work> work_;
  Channel* channel_ = nullptr;
  std::atomic<int> blockers_ = 1;

  std::atomic<bool> polled_ = false;

  std::mutex mutex_;
  std::condition_variable advanced_;
  std::atomic<State> state_ = State::kPending;
  std::vector<std::shared_ptr<Operation>> followers_;

  // Constant once it is done.
  Counters counters_;
  std::shared_ptr<Failure> own_failure_;
  std::vector<std::shared_ptr<Failure>> failures_;  ///< Oldest first, with its own.
};

}  // namespace pbricks::runtime
