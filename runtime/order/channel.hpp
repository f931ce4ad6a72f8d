#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/order/operation.hpp"

namespace pbricks::runtime {

/// A queue on which operations queue up without anybody waiting. A device has a few, so that
/// independent chains overlap. As a tenant it gives up the memory that its operations pin.
class Channel : public Tenant {
 public:
  explicit Channel(Accelerator& device) : device_(device) {}

  static Channel& LeastBusy(Accelerator& device);
  /// Completes what is queued on every device.
  static void DrainAll();

  Accelerator& GetDevice() const { return device_; }
  /// True while Add would block.
  bool IsDraining() const { return draining_; }

  /// True if all that is queued is slight.
  bool IsSlight() const { return slight_; }
  /// False if the device gives no queue.
  bool Open();
  /// Queues the operation's work, or completes it with a DeviceError.
  void Add(const std::shared_ptr<Operation>& operation);
  /// Completes all that is queued, unless `operation` is done by the time the channel is free.
  void DrainFor(const Operation& operation);
  void Vacate() override;

 private:
  void OpenLocked();
  void Drain();
  void Fail(const std::exception& error);

  Accelerator& device_;
  std::atomic<bool> open_ = false;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> slight_ = true;
  std::atomic<int> length_ = 0;

  std::mutex mutex_;
  std::unique_ptr<StagedQueue> queue_;
  std::vector<std::shared_ptr<Operation>> queued_;
  double first_queued_ = 0;
};

}  // namespace pbricks::runtime
