#include "runtime/support/workers.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "codegen/cores.hpp"
#include "runtime/support/process.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

/// Has a thread for each piece of work, so that none waits for another to end.
class Workers {
 public:
  /// False, leaving `work` alone, if the system has no more threads.
  bool TryPost(std::function<void()>& work) {
    const std::scoped_lock lock(mutex_);
    if (idle_ == waiting_.size()) {
      try {
        const BlockedSignals blocked;
        std::thread([this] { Serve(); }).detach();
      } catch (const std::system_error&) {
        return false;
      }
      ++idle_;
    }
    waiting_.push_back(std::move(work));
    arrived_.notify_one();
    return true;
  }

 private:
  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    for (;; ++idle_) {
      arrived_.wait(lock, [this] { return !waiting_.empty(); });
      std::function<void()> work = std::move(waiting_.front());
      waiting_.pop_front();
      --idle_;
      lock.unlock();
      work();
      work = nullptr;
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::function<void()>> waiting_;
  std::size_t idle_ = 0;
};

constinit thread_local const Errand* innermost = nullptr;

}  // namespace

Errand::Errand(const Operation* owner) : owner_(owner), outer_(std::exchange(innermost, this)) {}
Errand::~Errand() { innermost = outer_; }

const Errand* Errand::Innermost() { return innermost; }

bool Errand::IsFor(const Operation* owner) {
  const Errand* errand = innermost;
  while (errand != nullptr && errand->owner_ != owner) errand = errand->outer_;
  return errand != nullptr;
}

SharedErrand::SharedErrand(const Errand* errand) : own_(std::exchange(innermost, errand)) {}
SharedErrand::~SharedErrand() { innermost = own_; }

void Post(std::function<void()> work) {
  NoteRuntimeStarted();
  static Workers* const kWorkers = new Workers;
  if (InForkedChild() || !kWorkers->TryPost(work)) work();
}

void RunTogether(int count, const std::function<void(int)>& work) {
  if (count == 1) return work(0);
  std::vector<std::exception_ptr> errors(count);
  std::mutex mutex;
  std::condition_variable ended;
  int running = count;
  const auto run = [&, errand = innermost](int index) {
    try {
      const SharedErrand shared(errand);
      work(index);
    } catch (...) {
      errors[index] = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    if (--running == 0) ended.notify_one();
  };
  for (int index = 1; index < count; ++index) {
    try {
      Post([&run, index] { run(index); });
    } catch (const std::bad_alloc&) {
      run(index);
    }
  }
  if (count > 0) run(0);
  std::unique_lock lock(mutex);
  ended.wait(lock, [&] { return running == 0; });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

int TransferThreads() {
  static const int kThreads = std::clamp(codegen::UsableCores(), 2, 8);
  return kThreads;
}

}  // namespace pbricks::runtime
