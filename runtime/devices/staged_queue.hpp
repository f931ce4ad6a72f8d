#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/devices/feeder.hpp"
#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// A device queue with pinned memory to stage its transfers, and slots for its launches' statuses.
/// One thread uses it at a time. After a DriverError it is good only for destruction.
class StagedQueue {
 public:
  StagedQueue(Device& device, int status_slots);
  StagedQueue(const StagedQueue&) = delete;
  StagedQueue& operator=(const StagedQueue&) = delete;
  /// Waits for what is queued, and discards unfinished downloads.
  ~StagedQueue();

  /// For commands that involve no host memory.
  Queue& Commands() {
    feeder_.Finish();
    busy_ = true;
    if (!fills_.empty()) IssueFills();
    return *queue_;
  }

  void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) {
    if (!fills_.empty() && UsesFill(arguments)) Commands();
    busy_ = true;
    feeder_.Launch(module, teams, arguments);
  }

  /// For launches that nobody is about to wait for.
  void Start() { feeder_.Start(); }

  /// Sets the first bytes of a buffer, up to 8, before any later command uses it. A solver clears a sum
  /// before each reduction, and TakeFill lets that ride along with the reduction's join.
  void FillLater(Buffer& to, std::uint64_t bits, int bytes);
  /// The bits of a fill that has not been issued. The caller's next launch must store them, or newer ones.
  std::optional<std::uint64_t> TakeFill(const Buffer& buffer);

  /// `from` may be reused at once.
  void Upload(Buffer& to, std::int64_t offset, const std::byte* from, std::int64_t bytes);
  /// The bytes have arrived when Wait returns.
  void Download(std::byte* to, Buffer& from, std::int64_t offset, std::int64_t bytes);
  /// Memory for the next launch to store to, whose bytes have arrived at `to` when Wait returns.
  /// Nothing if they are too many or none, or if the device cannot reach the host's memory.
  std::optional<LaunchArgument> Receive(std::byte* to, std::int64_t bytes);

  /// A clear status for one launch. Slots count from zero after each Wait.
  int TakeStatusSlot() { return taken_++; }
  LaunchArgument StatusArgument(int slot) const {
    return {status_buffer_.get(), slot * static_cast<std::int64_t>(sizeof(codegen::Status))};
  }
  LaunchArgument AlarmArgument() const { return {alarm_.get()}; }
  /// As the last Wait found it.
  const codegen::Status& StatusAt(int slot) const { return statuses_[slot]; }

  void Wait();
  bool IsIdle() const { return !busy_; }

 private:
  struct Delivery {
    std::byte* to;
    const std::byte* from;
    std::int64_t bytes;
  };

  struct Fill {
    Buffer* to;
    std::uint64_t bits;
    int bytes;
  };

  bool UsesFill(std::span<const LaunchArgument> arguments) const;
  void IssueFills();
  /// Null if the device gives no pinned memory.
  std::byte* Stage(std::int64_t bytes, std::int64_t wanted);
  void Flush();
  void ClearStatuses();

  Device& device_;
  std::vector<codegen::Status> statuses_;
  int taken_ = 0;
  std::unique_ptr<Buffer> status_buffer_;
  /// If the device can set it, the statuses are fetched only once it has.
  std::unique_ptr<PinnedBuffer> alarm_;
  std::unique_ptr<PinnedBuffer> staging_;
  std::int64_t capacity_ = 0;
  std::int64_t staged_ = 0;
  std::vector<Delivery> deliveries_;
  std::vector<Fill> fills_;
  bool busy_ = false;
  std::unique_ptr<Queue> queue_;
  Feeder feeder_{*queue_};
};

}  // namespace pbricks::runtime
