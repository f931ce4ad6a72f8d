#include "runtime/memory/guards.hpp"

#include <algorithm>

namespace pbricks::runtime {

void Guards::Add(std::weak_ptr<Guard> guard) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(guards_, [](const std::weak_ptr<Guard>& known) { return known.expired(); });
  guards_.push_back(std::move(guard));
  has_any_ = true;
}

void Guards::Remove(const Guard* guard) {
  // The last owner of another guard must not let go of it under the lock.
  const std::vector<std::shared_ptr<Guard>> living = Living();
  const std::scoped_lock lock(mutex_);
  std::erase_if(guards_, [guard](const std::weak_ptr<Guard>& known) { return known.lock().get() == guard; });
  has_any_ = !guards_.empty();
}

bool Guards::HasAnyBut(const Guard* guard) {
  return std::ranges::any_of(Living(),
                             [guard](const std::shared_ptr<Guard>& one) { return one.get() != guard; });
}

std::vector<std::shared_ptr<Guard>> Guards::Living() {
  std::vector<std::shared_ptr<Guard>> living;
  const std::scoped_lock lock(mutex_);
  for (const std::weak_ptr<Guard>& known : guards_) {
    if (std::shared_ptr<Guard> guard = known.lock()) living.push_back(std::move(guard));
  }
  has_any_ = !living.empty();
  return living;
}

void Guards::TellEach(Guard::Event event) {
  for (const std::shared_ptr<Guard>& guard : Living()) guard->Notice(*this, event);
}

}  // namespace pbricks::runtime
