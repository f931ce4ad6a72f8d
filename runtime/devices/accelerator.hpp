#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/devices/staged_queue.hpp"
#include "runtime/support/counters.hpp"

namespace pbricks::runtime {

class Accelerator;

struct ReturnToPool {
  Accelerator* owner = nullptr;  ///< Null for memory that is not the pool's.
  std::int64_t bytes = 0;

  void operator()(Buffer* buffer) const noexcept;
  void operator()(StagedQueue* queue) const noexcept;
};

/// Device memory from the pool. No queued work may use it when it is destroyed, so declare it
/// before the queue that uses it.
using DeviceBlock = std::unique_ptr<Buffer, ReturnToPool>;
using QueueLease = std::unique_ptr<StagedQueue, ReturnToPool>;

/// Holds device memory that it can give up.
class Tenant {
 public:
  Tenant() = default;
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;
  virtual ~Tenant() = default;

  /// Gives it up, unless it is in use. Throws DriverError.
  virtual void Vacate() = 0;

  /// The lowest goes first.
  std::atomic<std::uint64_t> last_use = 0;
};

/// A device with what the runtime keeps for it: pools of memory and queues. It is never destroyed.
class Accelerator {
 public:
  Accelerator(std::string name, std::unique_ptr<Device> device);

  /// As in "cuda:0".
  const std::string& Name() const { return name_; }
  Device& Driver() const { return *device_; }
  const DeviceDescription& Description() const { return device_->Description(); }

  /// What Allocate takes of the device for a request.
  static std::int64_t Rounded(std::int64_t bytes);
  /// Null for no bytes. Under pressure it empties the pool, then evicts tenants. Throws OutOfMemory.
  DeviceBlock Allocate(std::int64_t bytes);
  /// Frees all that it can, and gives the bytes that are free then.
  std::int64_t Reclaim();
  /// Frees the pool's idle memory.
  void Trim();

  void Admit(const std::shared_ptr<Tenant>& tenant);
  void Touch(Tenant& tenant) {
    // Two threads may give the same time, which is cheaper than a locked increment.
    const auto now = clock_.load(std::memory_order_relaxed) + 1;
    clock_.store(now, std::memory_order_relaxed);
    tenant.last_use.store(now, std::memory_order_relaxed);
  }

  /// A queue with one status slot, for the caller alone.
  QueueLease Lease();

  /// These wait. Several threads share a large transfer.
  void Upload(Buffer& to, std::int64_t offset, const std::byte* from, std::int64_t bytes, Counters& counters);
  void Download(std::byte* to, Buffer& from, std::int64_t offset, std::int64_t bytes, Counters& counters);

  /// After a failure, Trouble tests the device until it works again.
  void NoteFailure() { suspect_ = true; }
  /// Why the device cannot be used, or nothing.
  std::string Trouble();

 private:
  friend ReturnToPool;

  std::unique_ptr<Buffer> TakeIdle(std::int64_t bytes);
  std::unique_ptr<Buffer> TryAllocate(std::int64_t bytes);
  std::vector<std::weak_ptr<Tenant>> TenantsByAge();
  template <class Move>
  void Transfer(std::int64_t bytes, const Move& move);

  std::string name_;
  std::unique_ptr<Device> device_;
  std::atomic<std::uint64_t> clock_ = 0;
  std::atomic<bool> suspect_ = false;

  std::mutex mutex_;
  std::multimap<std::int64_t, std::unique_ptr<Buffer>> idle_;
  std::int64_t idle_bytes_ = 0;
  std::vector<std::unique_ptr<StagedQueue>> queues_;
  std::vector<std::weak_ptr<Tenant>> tenants_;
};

}  // namespace pbricks::runtime
