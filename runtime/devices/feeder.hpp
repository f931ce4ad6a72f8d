#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <vector>

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// Launches on a queue. A driver takes longer over a launch than we do, so in a burst of them a second
/// thread makes the driver's calls while the caller prepares the next. One thread uses it at a time.
class Feeder {
 public:
  explicit Feeder(Queue& queue) : queue_(queue) {}
  Feeder(const Feeder&) = delete;
  Feeder& operator=(const Feeder&) = delete;
  ~Feeder() { Stop(); }

  void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments);
  /// As Queue::Start. In a burst the second thread does that whenever it has caught up.
  void Start() {
    if (!in_burst_) queue_.Start();
  }
  /// Gives the queue back to the caller, with every launch in it. Throws the error of any.
  void Finish();
  /// The same, but an error waits.
  void Stop() noexcept;

 private:
  struct Order {
    Module* module = nullptr;
    ir::Triple teams{};
    std::vector<LaunchArgument> arguments;
  };
  /// Shared with the second thread, which may still be returning when the feeder is gone.
  struct Burst {
    void Serve(Queue& queue) noexcept;

    std::vector<Order> orders;
    std::exception_ptr error;
    /// The number of orders, and a flag once either thread has ended the burst.
    alignas(64) std::atomic<unsigned> placed = 0;
    alignas(64) std::atomic<bool> serving = false;
  };

  bool IsHurried();
  bool TryPlace(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments);

  Queue& queue_;
  std::shared_ptr<Burst> burst_;
  bool in_burst_ = false;
  int hurried_ = 0;
  double last_launch_ = 0;
};

}  // namespace pbricks::runtime
