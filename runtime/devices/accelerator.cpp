#include "runtime/devices/accelerator.hpp"

#include <algorithm>
#include <bit>

#include "runtime/support/process.hpp"
#include "runtime/support/trace.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

/// A request that the pool cannot serve empties it if more than this lies idle.
constexpr std::int64_t kToleratedIdleBytes = 128 << 20;
constexpr std::int64_t kTransferStep = 8 << 20;

}  // namespace

void ReturnToPool::operator()(Buffer* buffer) const noexcept try {
  std::unique_ptr<Buffer> owned(buffer);
  if (owner == nullptr || InForkedChild()) return;
  const std::scoped_lock lock(owner->mutex_);
  // Other libraries in the process need memory too, and cannot ask for ours.
  if (owner->idle_bytes_ + bytes > static_cast<std::int64_t>(owner->Description().memory / 4)) return;
  owner->idle_.emplace(bytes, std::move(owned));
  owner->idle_bytes_ += bytes;
} catch (const std::bad_alloc&) {
  // The buffer was freed in place of being kept.
}

void ReturnToPool::operator()(StagedQueue* queue) const noexcept try {
  std::unique_ptr<StagedQueue> owned(queue);
  if (!owned->IsIdle()) return;
  const std::scoped_lock lock(owner->mutex_);
  owner->queues_.push_back(std::move(owned));
} catch (const std::bad_alloc&) {
  // The queue was destroyed in place of being kept.
}

Accelerator::Accelerator(std::string name, std::unique_ptr<Device> device)
    : name_(std::move(name)), device_(std::move(device)) {}

std::int64_t Accelerator::Rounded(std::int64_t bytes) {
  const auto octave = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  const std::int64_t step = std::clamp<std::int64_t>(octave / 16, 256, 2 << 20);
  return (bytes + step - 1) / step * step;
}

DeviceBlock Accelerator::Allocate(std::int64_t bytes) {
  if (bytes == 0) return nullptr;
  const auto largest = static_cast<std::int64_t>(Description().largest_allocation);
  const std::int64_t size = std::max(bytes, std::min(Rounded(bytes), largest));
  std::unique_ptr<Buffer> buffer = TryAllocate(size);
  if (!buffer) {
    for (const std::weak_ptr<Tenant>& tenant : TenantsByAge()) {
      if (const auto alive = tenant.lock()) alive->Vacate();
      buffer = TryAllocate(size);
      if (buffer) break;
    }
  }
  if (!buffer) buffer = device_->Allocate(size);
  return {buffer.release(), {this, size}};
}

std::unique_ptr<Buffer> Accelerator::TakeIdle(std::int64_t bytes) {
  std::unique_lock lock(mutex_);
  if (auto node = idle_.extract(bytes)) {
    idle_bytes_ -= bytes;
    return std::move(node.mapped());
  }
  if (idle_bytes_ > kToleratedIdleBytes) {
    lock.unlock();
    Trim();
  }
  return nullptr;
}

std::unique_ptr<Buffer> Accelerator::TryAllocate(std::int64_t bytes) {
  if (std::unique_ptr<Buffer> idle = TakeIdle(bytes)) return idle;
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      return device_->Allocate(bytes);
    } catch (const OutOfMemory&) {
      Trim();
    }
  }
  return nullptr;
}

void Accelerator::Trim() {
  decltype(idle_) freed;
  const std::scoped_lock lock(mutex_);
  freed.swap(idle_);
  idle_bytes_ = 0;
}

std::int64_t Accelerator::Reclaim() {
  for (const std::weak_ptr<Tenant>& tenant : TenantsByAge()) {
    if (const auto alive = tenant.lock()) alive->Vacate();
  }
  Trim();
  return static_cast<std::int64_t>(device_->FreeMemory());
}

void Accelerator::Admit(const std::shared_ptr<Tenant>& tenant) {
  const std::scoped_lock lock(mutex_);
  if (tenants_.size() == tenants_.capacity()) {
    std::erase_if(tenants_, [](const std::weak_ptr<Tenant>& old) { return old.expired(); });
    tenants_.reserve(2 * tenants_.size());
  }
  tenants_.push_back(tenant);
}

std::vector<std::weak_ptr<Tenant>> Accelerator::TenantsByAge() {
  std::unique_lock lock(mutex_);
  std::vector<std::weak_ptr<Tenant>> tenants = tenants_;
  lock.unlock();
  std::multimap<std::uint64_t, std::weak_ptr<Tenant>> by_age;
  for (const std::weak_ptr<Tenant>& tenant : tenants) {
    if (const auto alive = tenant.lock()) by_age.emplace(alive->last_use.load(), tenant);
  }
  tenants.clear();
  for (const auto& [age, tenant] : by_age) tenants.push_back(tenant);
  return tenants;
}

QueueLease Accelerator::Lease() {
  if (const std::scoped_lock lock(mutex_); !queues_.empty()) {
    QueueLease queue(queues_.back().release(), {this});
    queues_.pop_back();
    return queue;
  }
  try {
    return {new StagedQueue(*device_, 1), {this}};
  } catch (const OutOfMemory&) {
    Trim();
    return {new StagedQueue(*device_, 1), {this}};
  }
}

template <class Move>
void Accelerator::Transfer(std::int64_t bytes, const Move& move) {
  std::atomic<std::int64_t> next = 0;
  const auto threads = std::clamp<std::int64_t>(bytes / kTransferStep, 1, TransferThreads());
  RunTogether(static_cast<int>(threads), [&](int /*thread*/) {
    const QueueLease queue = Lease();
    for (std::int64_t at = 0; (at = next.fetch_add(kTransferStep)) < bytes;) {
      move(*queue, at, std::min(kTransferStep, bytes - at));
    }
    queue->Wait();
  });
}

void Accelerator::Upload(Buffer& to, std::int64_t offset, const std::byte* from, std::int64_t bytes,
                         Counters& counters) {
  if (bytes == 0) return;
  const Timer timer(counters.transfer_seconds, {"transfer", "upload", name_, bytes});
  Transfer(bytes, [&](StagedQueue& queue, std::int64_t at, std::int64_t count) {
    queue.Upload(to, offset + at, from + at, count);
  });
  counters.bytes_to_device += bytes;
}

void Accelerator::Download(std::byte* to, Buffer& from, std::int64_t offset, std::int64_t bytes,
                           Counters& counters) {
  if (bytes == 0) return;
  const Timer timer(counters.transfer_seconds, {"transfer", "download", name_, bytes});
  Transfer(bytes, [&](StagedQueue& queue, std::int64_t at, std::int64_t count) {
    queue.Download(to + at, from, offset + at, count);
  });
  counters.bytes_from_device += bytes;
}

std::string Accelerator::Trouble() {
  if (!suspect_.load(std::memory_order_relaxed)) return {};
  try {
    const StagedQueue probe(*device_, 1);
  } catch (const OutOfMemory&) {
    // A full device still works.
  } catch (const DriverError& error) {
    return error.what();
  }
  suspect_ = false;
  return {};
}

}  // namespace pbricks::runtime
