#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace pbricks::test {

/// What the devices of a Rig share.
struct RigState {
  std::int64_t memory = 0;  ///< Of each device.
  std::atomic<std::int64_t> calls = 0;
  /// The calls with these numbers fail.
  std::atomic<std::int64_t> first_failure = INT64_MAX;
  std::atomic<std::int64_t> last_failure = INT64_MAX;

  std::atomic<std::int64_t> waits = 0;
  std::atomic<std::int64_t> allocations = 0;
  std::atomic<std::int64_t> live_buffers = 0;
  std::atomic<std::int64_t> live_queues = 0;
  std::atomic<std::int64_t> peak_bytes = 0;  ///< On any one device.
  /// Commands that reached outside a buffer, or outlived one.
  std::atomic<int> violations = 0;
  /// Each launch on device 1 takes this much longer for each team.
  std::atomic<int> drag_microseconds = 0;
};

/// A new provider whose devices run CPU code in memory of their own. Their commands run only when
/// somebody waits for them, so that a missing wait shows.
class Rig {
 public:
  explicit Rig(std::int64_t memory = 64 << 20, int devices = 1);

  const std::string& Name() const { return name_; }
  RigState* operator->() const { return state_.get(); }

  /// The `count`th call from now fails and, unless `once`, all later ones.
  void FailAt(std::int64_t count, bool once) const;
  /// Ends the failures, and tells whether one happened.
  bool Heal() const;

  /// With no stream left: true if the runtime holds no buffer but each queue's own, and broke no rule.
  bool IsClean() const;

 private:
  std::string name_;
  std::shared_ptr<RigState> state_;
};

}  // namespace pbricks::test
