#include "runtime/order/operation.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "pbricks/errors.hpp"
#include "runtime/order/backlog.hpp"
#include "runtime/order/channel.hpp"
#include "runtime/order/dispatcher.hpp"
#include "runtime/order/nested_wait.hpp"
#include "runtime/order/touches.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

/// A long chain of failures carries only its first few.
constexpr std::size_t kInheritedFailures = 8;
/// A smaller stream may stay with its queued launches until somebody waits for their device.
constexpr std::int64_t kWorthReleasing = 1 << 20;

/// Finishes every launch when the main thread ends. Its thread_locals are destroyed before any exit
/// handler runs, so every driver still works then, however late it was started.
struct FinishAtExit {
  ~FinishAtExit() {
    if (gettid() != getpid() || InForkedChild()) return;
    Dispatcher::Get().AwaitAll();
    Channel::DrainAll();
  }
};

/// It also runs at load, for a main thread that leaves all launches to others.
[[gnu::constructor]] void FinishWhenThreadEnds() { thread_local const FinishAtExit kFinish; }

}  // namespace

struct Operation::Failure {
  explicit Failure(std::exception_ptr error) : error(std::move(error)) {}
  Failure(const Failure&) = delete;
  Failure& operator=(const Failure&) = delete;
  ~Failure() {
    try {
      if (!seen && !InForkedChild()) std::rethrow_exception(error);
    } catch (const std::exception& lost) {
      Log(LogLevel::kWarn, std::string("nobody waited for a launch that failed: ") + lost.what());
    } catch (...) {
      Log(LogLevel::kWarn, "nobody waited for a launch that failed");
    }
  }

  std::exception_ptr error;
  std::atomic<bool> seen = false;
};

std::shared_ptr<Operation> Operation::Enter(Uses uses) {
  ShortenBacklog();
  ForgetTouches();
  // Locking in order of address cannot deadlock. Of two uses of one storage, a write is kept.
  std::ranges::sort(uses, [](const Use& a, const Use& b) {
    return a.storage != b.storage ? std::less{}(a.storage, b.storage) : a.writes && !b.writes;
  });
  uses.erase(std::ranges::unique(uses, {}, &Use::storage).begin(), uses.end());
  for (const Use& use : uses) use.storage->guards.TellUse(use.writes);
  codegen::SmallVector<std::unique_lock<std::mutex>, 8> locks;
  auto operation = std::make_shared<Operation>();
  // All that can throw comes first: an operation that has its place must end.
  for (const Use& use : uses) {
    Users& users = use.storage->users;
    locks.emplace_back(users.mutex);
    operation->Follow(users.writer, true);
    if (use.writes) {
      for (const auto& reader : users.readers) operation->Follow(reader, false);
    } else if (users.readers.size() == users.readers.capacity()) {
      std::erase_if(users.readers, [](const auto& reader) { return reader->IsDone(); });
      users.readers.reserve(2 * users.readers.size() + 1);
    }
  }
  for (const Use& use : uses) {
    Users& users = use.storage->users;
    if (use.writes) {
      users.writer = operation;
      users.readers.clear();
    } else {
      users.readers.push_back(operation);
    }
  }
  operation->uses_ = std::move(uses);
  return operation;
}

void Operation::Follow(const std::shared_ptr<Operation>& earlier, bool produces) {
  if (!earlier || (earlier->IsDone() && (!produces || earlier->failures_.empty()))) return;
  if (Errand::IsFor(earlier.get())) NestedWait::Refuse();
  dependencies_.push_back({earlier, produces});
}

void Operation::ListDependencies(std::vector<std::shared_ptr<Operation>>& list) {
  const std::scoped_lock lock(mutex_);
  for (const Dependency& earlier : dependencies_) list.push_back(earlier.operation);
}

void Operation::Submit(std::unique_ptr<Work> work, Counters counters) {
  if (InForkedChild()) return SubmitHere(std::move(work), std::move(counters));
  FinishWhenThreadEnds();
  work_ = std::move(work);
  counters_ = std::move(counters);
  const auto is_done = [](const Dependency& earlier) { return earlier.operation->IsDone(); };
  try {
    if (TryQueue(false)) return;
    if (work_->IsBrief() && std::ranges::all_of(dependencies_, is_done)) return RunWork();
    work_->Detach();
    if (const auto bytes = work_->OwnBytes(); bytes > kLeastDebt) AddToBacklog({weak_from_this()}, bytes);
  } catch (...) {
    TakeTurn();
    return Complete(std::current_exception());
  }
  Defer();
}

void Operation::SubmitHere(std::unique_ptr<Work> work, Counters counters) {
  TakeTurn();
  work_ = std::move(work);
  counters_ = std::move(counters);
  RunWork();
}

void Operation::Defer() {
  // A caller far ahead of the devices would otherwise fill the memory with operations.
  if (Dispatcher::Get().Expect() && !Errand::Any()) FinishDependencies();
  for (const Dependency& earlier : dependencies_) {
    const std::scoped_lock lock(earlier.operation->mutex_);
    if (earlier.operation->state_ != State::kPending) continue;
    earlier.operation->followers_.push_back(shared_from_this());
    ++blockers_;
  }
  Unblock();
}

void Operation::Unblock() {
  if (--blockers_ == 0) Dispatcher::Get().Add([self = shared_from_this()] { self->Start(); });
}

void Operation::Start() {
  if (!work_) {
    FinishDependencies();
    return Complete(nullptr);
  }
  try {
    if (TryQueue(true)) return;
  } catch (const std::exception&) {
    // Nothing was changed, and running the work meets the same trouble with more ways out.
  }
  RunWork();
}

bool Operation::TryQueue(bool may_block) {
  const auto is_pending = [](const Dependency& earlier) {
    return earlier.operation->state_ == State::kPending;
  };
  if (std::ranges::any_of(dependencies_, is_pending)) return false;
  Accelerator* device = work_->Reserve();
  if (device == nullptr) return false;
  // It follows one channel and waits for the others. A solver's first fills lie on channels of their own, and
  // waiting for those here is cheaper than sending every later launch through another thread.
  Channel* channel = nullptr;
  for (const Dependency& dependency : dependencies_) {
    const Operation& earlier = *dependency.operation;
    if (!earlier.IsDone() && &earlier.channel_->GetDevice() == device &&
        (channel == nullptr || channel->IsSlight()))
      channel = earlier.channel_;
  }
  for (const Dependency& dependency : dependencies_) {
    Operation& earlier = *dependency.operation;
    if (earlier.IsDone() || earlier.channel_ == channel) continue;
    if (!may_block && !earlier.channel_->IsSlight()) return false;
    earlier.Finish();
  }
  if (channel == nullptr) channel = &Channel::LeastBusy(*device);
  if ((!may_block && channel->IsDraining()) || !channel->Open()) return false;
  work_->Commit();
  channel->Add(shared_from_this());
  return true;
}

void Operation::FinishDependencies() {
  for (const Dependency& earlier : dependencies_) earlier.operation->Finish();
}

void Operation::TakeTurn() {
  try {
    FinishDependencies();
  } catch (...) {
    // Later operations count on this one to end after the earlier ones, so it keeps its place, with no work.
    work_.reset();
    Defer();
    throw;
  }
}

void Operation::RunWork() {
  std::exception_ptr error;
  try {
    FinishDependencies();
    if (InForkedChild()) ThrowInherited();
    const Errand errand(this);
    work_->Run(counters_);
  } catch (const std::bad_alloc&) {
    error = std::make_exception_ptr(ProviderError("the host has run out of memory"));
  } catch (...) {
    error = std::current_exception();
  }
  Complete(error);
}

void Operation::Complete(const std::exception_ptr& error) {
  for (const Dependency& earlier : dependencies_) {
    if (!earlier.produces || !earlier.operation->IsDone()) continue;
    for (const std::shared_ptr<Failure>& failure : earlier.operation->failures_) {
      const bool known = std::ranges::find(failures_, failure) != failures_.end();
      if (!known && !failure->seen && failures_.size() < kInheritedFailures) failures_.push_back(failure);
    }
  }
  if (error) own_failure_ = failures_.emplace_back(std::make_shared<Failure>(error));
  work_.reset();
  Advance(State::kDone);
}

void Operation::Advance(State state) {
  std::unique_lock lock(mutex_);
  // They are destroyed after the lock is gone.
  Dependencies former;
  if (state == State::kDone) former.swap(dependencies_);
  state_ = state;
  const std::vector<std::shared_ptr<Operation>> followers = std::move(followers_);
  followers_.clear();
  advanced_.notify_all();
  lock.unlock();
  for (const std::shared_ptr<Operation>& follower : followers) follower->Unblock();
}

void Operation::Finish() {
  if (IsDone() || InForkedChild()) return;
  std::optional<NestedWait> nested;
  if (Errand::Any()) nested.emplace(*this);
  std::unique_lock lock(mutex_);
  advanced_.wait(lock, [this] { return state_ != State::kPending; });
  lock.unlock();
  if (!IsDone()) channel_->DrainFor(*this);
}

void Operation::ThrowInherited() {
  for (const Dependency& earlier : dependencies_) {
    if (earlier.produces) earlier.operation->ThrowUnseen();
  }
}

void Operation::ThrowUnseen() {
  if (!IsDone()) {
    if (InForkedChild()) throw DeviceError("a launch had not finished when the process forked");
    return;
  }
  for (const std::shared_ptr<Failure>& failure : failures_) {
    if (!failure->seen.exchange(true)) std::rethrow_exception(failure->error);
  }
}

const Counters& Operation::Wait() {
  Finish();
  if (IsDone() && own_failure_) {
    own_failure_->seen = true;
    std::rethrow_exception(own_failure_->error);
  }
  ThrowUnseen();
  return counters_;
}

bool Operation::Poll() {
  if (IsDone() || InForkedChild()) return true;
  // A queue tells that it is done only to a thread that waits for it.
  if (state_ == State::kQueued && !polled_.exchange(true)) {
    Dispatcher::Get().Expect();
    Dispatcher::Get().Add([self = shared_from_this()] { self->Finish(); });
  }
  return false;
}

bool Operation::IsInputOfErrand(const Storage& storage) {
  for (const Errand* errand = Errand::Innermost(); errand != nullptr; errand = errand->Outer()) {
    const Uses& uses = errand->Owner()->uses_;
    const auto use = std::ranges::find(uses, &storage, &Use::storage);
    if (use != uses.end()) return !use->writes;
  }
  return false;
}

void Operation::AwaitUsers(Storage& storage, bool for_writing) {
  storage.guards.TellUse(for_writing);
  // Later writers wait for the running launch, so its callback sees what the launch sees.
  if (!for_writing && IsInputOfErrand(storage)) return;
  std::unique_lock lock(storage.users.mutex);
  const std::shared_ptr<Operation> writer = storage.users.writer;
  const auto readers = for_writing ? storage.users.readers : std::vector<std::shared_ptr<Operation>>();
  lock.unlock();
  for (const std::shared_ptr<Operation>& reader : readers) reader->Finish();
  if (!writer) return;
  writer->Finish();
  writer->ThrowUnseen();
}

void Operation::Abandon(Storage& storage) {
  if (InForkedChild()) return;
  std::vector<std::weak_ptr<Operation>> holders;
  std::unique_lock lock(storage.users.mutex);
  for (const std::shared_ptr<Operation>& reader : storage.users.readers) {
    if (!reader->IsDone()) holders.push_back(reader);
  }
  if (storage.users.writer && !storage.users.writer->IsDone()) holders.push_back(storage.users.writer);
  lock.unlock();
  if (holders.empty()) return;
  const std::int64_t bytes = storage.All().end;
  for (const std::weak_ptr<Operation>& holder : holders) {
    if (const auto operation = holder.lock(); operation && bytes >= kWorthReleasing) operation->Poll();
  }
  AddToBacklog(std::move(holders), bytes);
}

}  // namespace pbricks::runtime
