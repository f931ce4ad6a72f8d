#include "runtime/order/backlog.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/order/operation.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

constexpr std::int64_t kMostBytes = 256 << 20;

struct Debt {
  std::vector<std::weak_ptr<Operation>> holders;
  std::int64_t bytes;

  /// A holder that is not done, or null.
  std::shared_ptr<Operation> FindUnfinished() const {
    for (const std::weak_ptr<Operation>& holder : holders) {
      if (auto operation = holder.lock(); operation && !operation->IsDone()) return operation;
    }
    return nullptr;
  }
};

constinit std::mutex mutex;
constinit std::atomic<std::int64_t> owed = 0;

/// Oldest first, and never destroyed, since a static's destructor may launch.
std::deque<Debt>& Debts() {
  static auto* const kDebts = new std::deque<Debt>;
  return *kDebts;
}

/// Forgets the debts at the front that are paid, and gives a holder of the next.
std::shared_ptr<Operation> FindOldest() {
  for (std::deque<Debt>& debts = Debts(); !debts.empty(); debts.pop_front()) {
    if (auto operation = debts.front().FindUnfinished()) return operation;
    owed -= debts.front().bytes;
  }
  return nullptr;
}

void ForgetAllPaid() {
  std::erase_if(Debts(), [](const Debt& debt) {
    if (debt.FindUnfinished()) return false;
    owed -= debt.bytes;
    return true;
  });
}

}  // namespace

void AddToBacklog(std::vector<std::weak_ptr<Operation>> holders, std::int64_t bytes) {
  if (InForkedChild()) return;
  const std::scoped_lock lock(mutex);
  FindOldest();
  owed += Debts().emplace_back(Debt{std::move(holders), std::max(bytes, kLeastDebt)}).bytes;
}

void ShortenBacklog() {
  if (owed <= kMostBytes || Errand::Any() || InForkedChild()) return;
  std::unique_lock lock(mutex);
  ForgetAllPaid();
  // Going on to half the limit makes that pass rare. One debt may stay, so that large frames overlap too.
  if (owed <= kMostBytes / 4 * 3) return;
  for (auto oldest = FindOldest(); owed > kMostBytes / 2 && Debts().size() > 1; oldest = FindOldest()) {
    lock.unlock();
    oldest->Finish();
    lock.lock();
  }
}

}  // namespace pbricks::runtime
