#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace pbricks::runtime {

/// A set that only grows and whose members never move. It takes no lock and has no destructor, so a
/// static one works in global constructors, at exit and in a forked child.
template <class T, std::size_t Buckets = 1>
class InternTable {
 public:
  /// The member that `matches`, else a new one made of `arguments`. Threads may race to make it.
  template <class Match, class... Arguments>
  T& Get(std::size_t hash, const Match& matches, Arguments&&... arguments) {
    std::atomic<Node*>& bucket = buckets_[hash % Buckets];
    Node* head = bucket.load(std::memory_order_acquire);
    if (T* found = Find(head, matches)) return *found;
    auto fresh = std::make_unique<Node>(std::forward<Arguments>(arguments)...);
    for (fresh->next = head; !bucket.compare_exchange_weak(fresh->next, fresh.get());) {
      if (T* found = Find(fresh->next, matches)) return *found;
    }
    return fresh.release()->value;
  }

  template <class Visit>
  void ForEach(const Visit& visit) {
    for (const std::atomic<Node*>& bucket : buckets_) {
      for (Node* node = bucket.load(std::memory_order_acquire); node != nullptr; node = node->next)
        visit(node->value);
    }
  }

 private:
  struct Node {
    template <class... Arguments>
    explicit Node(Arguments&&... arguments) : value(std::forward<Arguments>(arguments)...) {}

    T value;
    Node* next = nullptr;
  };

  template <class Match>
  static T* Find(Node* node, const Match& matches) {
    while (node != nullptr && !matches(node->value)) node = node->next;
    return node != nullptr ? &node->value : nullptr;
  }

  std::array<std::atomic<Node*>, Buckets> buckets_{};
};

}  // namespace pbricks::runtime
