#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace pbricks::runtime {

class Guards;

/// Is told before a stream is used or destroyed. A tape keeps old values so, and refuses what it cannot
/// record.
class Guard {
 public:
  enum class Event : std::uint8_t { kRead, kWrite, kDrop };

  Guard() = default;
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  virtual ~Guard() = default;

  /// It may throw to prevent a use.
  virtual void Notice(const Guards& stream, Event event) = 0;
};

/// The guards of one stream, which is known by their address.
class Guards {
 public:
  void Add(std::weak_ptr<Guard> guard);
  void Remove(const Guard* guard);
  bool HasAnyBut(const Guard* guard);

  void Tell(Guard::Event event) {
    if (has_any_.load(std::memory_order_acquire)) TellEach(event);
  }
  void TellUse(bool writes) { Tell(writes ? Guard::Event::kWrite : Guard::Event::kRead); }

 private:
  std::vector<std::shared_ptr<Guard>> Living();
  void TellEach(Guard::Event event);

  std::atomic<bool> has_any_ = false;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Guard>> guards_;
};

}  // namespace pbricks::runtime
