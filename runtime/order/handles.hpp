// What the public Stream and Event hold.
#pragma once

#include <atomic>
#include <memory>
#include <new>

#include "pbricks/detail/handle.hpp"
#include "pbricks/errors.hpp"
#include "runtime/order/operation.hpp"

namespace pbricks::detail {

class Counted {
 public:
  explicit Counted(std::shared_ptr<runtime::Storage> storage) : storage(std::move(storage)) {
    this->storage->stream = this;
  }
  explicit Counted(std::shared_ptr<runtime::Operation> operation) : operation(std::move(operation)) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() {
    self_ = nullptr;
    if (!storage || storage->stream != this) return;
    storage->stream = nullptr;
    storage->guards.Tell(runtime::Guard::Event::kDrop);
  }

  /// False for what a destroyed Stream's handle points to, which a launch may find in an empty std::optional.
  bool IsAlive() const { return self_ == this; }

  /// One of these two is set. A tape may exchange the storage of a stream that its thread writes.
  std::shared_ptr<runtime::Storage> storage;
  const std::shared_ptr<runtime::Operation> operation;
  std::atomic<int> count = 1;

 private:
  std::atomic<const Counted*> self_ = this;
};

}  // namespace pbricks::detail

namespace pbricks::runtime {

/// Wraps each entry into the library, whose errors all derive from Error.
template <class Action>
decltype(auto) AtBoundary(const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw ProviderError("the host has run out of memory");
  }
}

}  // namespace pbricks::runtime
