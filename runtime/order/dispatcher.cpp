#include "runtime/order/dispatcher.hpp"

#include <cstdlib>
#include <utility>

#include "runtime/support/process.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

constexpr int kThreads = 8;
constexpr int kBacklog = 4096;

constinit thread_local bool serving = false;

}  // namespace

Dispatcher& Dispatcher::Get() {
  static Dispatcher* const kDispatcher = new Dispatcher;
  return *kDispatcher;
}

bool Dispatcher::Expect() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(awaited_at_exit_, true)) std::atexit([] { Get().AwaitAll(); });
  return ++expected_ > kBacklog;
}

void Dispatcher::Add(std::function<void()> step) {
  std::unique_lock lock(mutex_);
  ready_.push_back(std::move(step));
  // The thread that ends one link of a chain takes the next itself, unless it is still inside a launch.
  if (!serving || ready_.size() > 1 || Errand::Any()) Recruit(lock);
}

void Dispatcher::Recruit(std::unique_lock<std::mutex>& lock) {
  if (ready_.empty() || threads_ >= kThreads + stalls_) return;
  ++threads_;
  lock.unlock();
  Post([this] { Serve(); });
}

Dispatcher::Stall::Stall() {
  if (InForkedChild()) return;
  std::unique_lock lock(Get().mutex_);
  ++Get().stalls_;
  Get().Recruit(lock);
}

Dispatcher::Stall::~Stall() {
  if (InForkedChild()) return;
  const std::scoped_lock lock(Get().mutex_);
  --Get().stalls_;
}

void Dispatcher::Serve() {
  const bool was_serving = std::exchange(serving, true);
  std::unique_lock lock(mutex_);
  while (!ready_.empty() && threads_ <= kThreads + stalls_) {
    std::function<void()> step = std::move(ready_.front());
    ready_.pop_front();
    lock.unlock();
    step();
    step = nullptr;
    lock.lock();
    if (--expected_ == 0) emptied_.notify_all();
  }
  --threads_;
  serving = was_serving;
}

void Dispatcher::AwaitAll() {
  if (serving || InForkedChild()) return;
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [this] { return expected_ == 0; });
  // A static's destructor may still launch, which registers this again.
  awaited_at_exit_ = false;
}

}  // namespace pbricks::runtime
