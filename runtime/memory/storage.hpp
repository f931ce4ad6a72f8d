#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/devices/accelerator.hpp"
#include "runtime/memory/guards.hpp"
#include "runtime/memory/host_block.hpp"
#include "runtime/memory/ranges.hpp"

namespace pbricks::detail {
class Counted;
}  // namespace pbricks::detail

namespace pbricks::runtime {

class Operation;
class Storage;

/// Device memory for part of some data starts at a multiple of this, so that code may assume that
/// byte 0 is aligned.
inline constexpr std::int64_t kPieceAlignment = 256;

inline ByteRange AlignedDown(ByteRange range) {
  return {range.begin / kPieceAlignment * kPieceAlignment, range.end};
}

/// A range of a storage's bytes on a device.
class Replica : public Tenant {
 public:
  Replica(Accelerator& device, DeviceBlock block, ByteRange held)
      : device(device), block(std::move(block)), held(held) {}

  void Vacate() override;

  Accelerator& device;
  const DeviceBlock block;
  const ByteRange held;

 private:
  friend Storage;

  std::weak_ptr<Storage> storage_;
  RangeSet valid_;
};

/// The operations that a later one on the same storage must follow. See Operation.
struct Users {
  std::mutex mutex;
  std::shared_ptr<Operation> writer;
  std::vector<std::shared_ptr<Operation>> readers;
};

/// A stream's bytes, each of which is valid on the host, on some devices, or both. Any thread may
/// call it; Operations keep writers apart from others.
class Storage : public std::enable_shared_from_this<Storage> {
 public:
  /// All zero.
  Storage(std::int64_t bytes, std::int64_t alignment);
  /// For a link, whose producer writes all of it before anything is read.
  Storage(HostBlock spare, std::int64_t bytes, std::int64_t alignment);
  /// The program's own memory, which must outlive it.
  explicit Storage(std::span<std::byte> host);
  /// Memory of another library. Throws DriverError if it is not the device's.
  Storage(Accelerator& home, void* pointer, std::int64_t bytes, std::int64_t alignment);

  ByteRange All() const { return {0, bytes_}; }
  std::int64_t Alignment() const { return alignment_; }
  /// The device whose memory is borrowed, or null.
  Accelerator* Home() const { return home_; }
  /// Whether its host side is the program's own memory.
  bool IsLent() const { return lent_ != nullptr; }
  /// Where a storage without a home has byte 0 on the host, valid or not.
  const std::byte* OwnHostMemory() const { return lent_ != nullptr ? lent_ : host_.Data(); }

  /// Makes `needed` valid on the host, and gives the address of byte 0. Throws a DeviceError if it
  /// is lost.
  std::byte* Fetch(ByteRange needed, Counters& counters);

  /// A replica that holds at least `held`, in which `needed` is valid. It keeps what the device
  /// already has if `may_grow`. The storage must be pinned. Throws DriverError.
  std::shared_ptr<Replica> Place(Accelerator& device, ByteRange held, ByteRange needed, bool may_grow,
                                 Counters& counters);

  /// A replica of all the bytes in which `needed` is valid, on `device` or, if that is null, on any.
  /// Null if there is none. The storage must be pinned.
  std::shared_ptr<Replica> Find(const Accelerator* device, ByteRange needed);

  /// How many bytes are valid on a device, or on the host if that is null.
  std::int64_t BytesOn(const Accelerator* device);

  /// True if it still has the zeros that it was made with, and no write is on its way.
  bool IsUntouched();
  /// True if no device has any room set aside for it.
  bool IsOnlyOnHost();

  /// From now on `range` is valid only in `replica`, or on the host if that is null.
  void MarkWritten(Replica* replica, ByteRange range);

  /// Frees its replicas, unless it is pinned.
  void LeaveDevices();

  Users users;
  Guards guards;
  /// The Stream whose memory this is, if any.
  detail::Counted* stream = nullptr;

 private:
  friend class Pin;
  friend Replica;

  std::unique_lock<std::mutex> Lock();
  std::byte* Host();
  void FetchLocked(ByteRange needed, Counters& counters);
  void Save(Replica& replica, ByteRange range, Counters& counters);
  std::shared_ptr<Replica> Replace(const std::shared_ptr<Replica>& old, Accelerator& device, ByteRange held,
                                   Counters& counters);
  void Evict(Replica& replica);

  const std::int64_t bytes_;
  const std::int64_t alignment_;
  Accelerator* const home_ = nullptr;
  std::atomic<int> pins_ = 0;

  std::mutex mutex_;
  HostBlock host_;
  std::byte* const lent_ = nullptr;  ///< In place of `host_`.
  RangeSet host_valid_;
  std::vector<std::shared_ptr<Replica>> replicas_;  ///< One a device at most.
  bool all_zero_ = false;
};

/// Keeps a storage alive and its replicas from being evicted.
class Pin {
 public:
  Pin() = default;
  explicit Pin(std::shared_ptr<Storage> storage) : storage_(std::move(storage)) { ++storage_->pins_; }
  Pin(Pin&&) noexcept = default;
  Pin& operator=(Pin&& other) noexcept {
    storage_.swap(other.storage_);
    return *this;
  }
  ~Pin() {
    if (storage_) --storage_->pins_;
  }

 private:
  std::shared_ptr<Storage> storage_;
};

}  // namespace pbricks::runtime
