#include "runtime/devices/staged_queue.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

constexpr std::int64_t kSmallStaging = 256 << 10;
constexpr std::int64_t kLargeStaging = 8 << 20;
/// The device moves one chunk while the host fills the next.
constexpr std::int64_t kChunk = 2 << 20;
/// A kernel's scattered stores cross the bus one by one, so more than this is better copied.
constexpr std::int64_t kMostReceived = 32 << 10;
/// Every launch searches the fills that are held back.
constexpr std::size_t kMostFills = 8;

std::unique_ptr<Queue> CreateQueue(Device& device) {
  const BlockedSignals blocked;
  return device.CreateQueue();
}

}  // namespace

StagedQueue::StagedQueue(Device& device, int status_slots)
    : device_(device),
      statuses_(status_slots),
      status_buffer_(device.Allocate(status_slots * sizeof(codegen::Status))),
      alarm_(device.Description().target.reaches_pinned_memory ? device.AllocatePinned(1) : nullptr),
      queue_(CreateQueue(device)) {
  ClearStatuses();
}

StagedQueue::~StagedQueue() {
  feeder_.Stop();
  try {
    if (busy_) queue_->Wait();
  } catch (const DriverError&) {
    // The failure that left the queue busy is already on its way to the user.
  }
}

void StagedQueue::Upload(Buffer& to, std::int64_t offset, const std::byte* from, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes; done += kChunk) {
    const std::int64_t count = std::min(kChunk, bytes - done);
    std::byte* staged = Stage(count, bytes);
    if (staged == nullptr) {
      Commands().Upload(to, offset + done, from + done, bytes - done);
      return Flush();
    }
    std::memcpy(staged, from + done, count);
    Commands().Upload(to, offset + done, staged, count);
  }
}

void StagedQueue::Download(std::byte* to, Buffer& from, std::int64_t offset, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes; done += kChunk) {
    const std::int64_t count = std::min(kChunk, bytes - done);
    std::byte* staged = Stage(count, bytes);
    if (staged == nullptr) return Commands().Download(to + done, from, offset + done, bytes - done);
    Commands().Download(staged, from, offset + done, count);
    deliveries_.push_back({to + done, staged, count});
  }
}

std::optional<LaunchArgument> StagedQueue::Receive(std::byte* to, std::int64_t bytes) {
  std::byte* staged = alarm_ && bytes > 0 && bytes <= kMostReceived ? Stage(bytes, bytes) : nullptr;
  if (staged == nullptr) return std::nullopt;
  deliveries_.push_back({to, staged, bytes});
  return LaunchArgument{staging_.get(), staged - staging_->Data()};
}

void StagedQueue::FillLater(Buffer& to, std::uint64_t bits, int bytes) {
  TakeFill(to);
  if (fills_.size() == kMostFills) Commands();
  fills_.push_back({&to, bits, bytes});
  busy_ = true;
}

std::optional<std::uint64_t> StagedQueue::TakeFill(const Buffer& buffer) {
  const auto found = std::ranges::find(fills_, &buffer, &Fill::to);
  if (found == fills_.end()) return std::nullopt;
  const std::uint64_t bits = found->bits;
  fills_.erase(found);
  return bits;
}

bool StagedQueue::UsesFill(std::span<const LaunchArgument> arguments) const {
  return std::ranges::find_first_of(arguments, fills_, {}, &LaunchArgument::buffer, &Fill::to) !=
         arguments.end();
}

void StagedQueue::IssueFills() {
  for (const auto& [to, bits, bytes] : std::exchange(fills_, {})) {
    const auto pattern = std::bit_cast<std::array<std::byte, 8>>(bits);
    const int step = bytes % 4 == 0 ? 4 : 1;
    if (bytes == 8 && bits >> 32 == (bits & UINT32_MAX)) {
      queue_->Fill(*to, 0, bytes, std::span(pattern).first(step));
      continue;
    }
    for (int at = 0; at < bytes; at += step)
      queue_->Fill(*to, at, step, std::span(pattern).subspan(at, step));
  }
}

void StagedQueue::Wait() {
  const int taken = std::exchange(taken_, 0);
  if (alarm_) Flush();
  if (alarm_ && *alarm_->Data() == std::byte{0}) {
    std::fill_n(statuses_.begin(), taken, codegen::Status{});
    return;
  }
  Download(reinterpret_cast<std::byte*>(statuses_.data()), *status_buffer_, 0,
           taken * static_cast<std::int64_t>(sizeof(codegen::Status)));
  Flush();
  const auto faulted = [](const codegen::Status& status) {
    return status.words[0] != codegen::Status::kClear;
  };
  if (std::any_of(statuses_.begin(), statuses_.begin() + taken, faulted)) ClearStatuses();
}

std::byte* StagedQueue::Stage(std::int64_t bytes, std::int64_t wanted) {
  const std::int64_t capacity = wanted > kSmallStaging ? kLargeStaging : kSmallStaging;
  if (capacity > capacity_) {
    if (staged_ > 0) Flush();
    try {
      staging_ = device_.AllocatePinned(capacity);
    } catch (const DriverError&) {
      return nullptr;
    }
    capacity_ = capacity;
  }
  if (staged_ + bytes > capacity_) Flush();
  return staging_->Data() + std::exchange(staged_, staged_ + (bytes + 63) / 64 * 64);
}

void StagedQueue::Flush() {
  if (!fills_.empty()) Commands();
  feeder_.Finish();
  if (busy_) queue_->Wait();
  busy_ = false;
  for (const Delivery& delivery : deliveries_) std::memcpy(delivery.to, delivery.from, delivery.bytes);
  deliveries_.clear();
  staged_ = 0;
}

void StagedQueue::ClearStatuses() {
  static constexpr std::array kOnes{std::byte{0xff}};
  Commands().Fill(*status_buffer_, 0, statuses_.size() * sizeof(codegen::Status), kOnes);
  Flush();
  if (alarm_) *alarm_->Data() = std::byte{0};
}

}  // namespace pbricks::runtime
