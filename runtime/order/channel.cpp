#include "runtime/order/channel.hpp"

#include <algorithm>
#include <array>

#include "pbricks/errors.hpp"
#include "runtime/support/intern_table.hpp"
#include "runtime/support/trace.hpp"

namespace pbricks::runtime {
namespace {

/// Operations between two waits. Drivers block at a similar depth.
constexpr int kDepth = 512;

struct Channels {
  explicit Channels(Accelerator& device) {
    for (std::shared_ptr<Channel>& channel : all) {
      channel = std::make_shared<Channel>(device);
      device.Admit(channel);
    }
  }

  std::array<std::shared_ptr<Channel>, 4> all;
};

constinit InternTable<Channels> channels;

}  // namespace

Channel& Channel::LeastBusy(Accelerator& device) {
  const auto matches = [&](const Channels& some) { return &some.all[0]->device_ == &device; };
  const auto load = [](const std::shared_ptr<Channel>& one) {
    return one->draining_ ? kDepth : +one->length_;
  };
  return **std::ranges::min_element(channels.Get(0, matches, device).all, {}, load);
}

void Channel::DrainAll() {
  channels.ForEach([](const Channels& some) {
    for (const std::shared_ptr<Channel>& channel : some.all) channel->Vacate();
  });
}

bool Channel::Open() {
  if (open_) return true;
  const std::scoped_lock lock(mutex_);
  try {
    OpenLocked();
  } catch (const DriverError&) {
    return false;
  }
  return true;
}

void Channel::OpenLocked() {
  queued_.reserve(kDepth);
  if (!queue_) queue_ = std::make_unique<StagedQueue>(device_.Driver(), kDepth);
  open_ = true;
}

void Channel::Add(const std::shared_ptr<Operation>& operation) {
  const std::scoped_lock lock(mutex_);
  if (length_ == kDepth) Drain();
  if (queued_.empty()) first_queued_ = Now();
  slight_.store((queued_.empty() || slight_) && operation->work_->IsSlight(), std::memory_order_relaxed);
  queued_.push_back(operation);
  ++length_;
  operation->channel_ = this;
  try {
    OpenLocked();
    operation->work_->Enqueue(*queue_);
    queue_->Start();
  } catch (const std::exception& error) {
    return Fail(error);
  }
  operation->Advance(Operation::State::kQueued);
}

void Channel::DrainFor(const Operation& operation) {
  const std::scoped_lock lock(mutex_);
  if (!operation.IsDone()) Drain();
}

void Channel::Vacate() {
  const std::scoped_lock lock(mutex_);
  if (!queued_.empty()) Drain();
}

void Channel::Drain() {
  draining_ = true;
  try {
    queue_->Wait();
  } catch (const std::exception& error) {
    return Fail(error);
  }
  const double end = Now();
  Trace({"task", "queued launches", device_.Name(), length_}, first_queued_, end);
  for (const std::shared_ptr<Operation>& operation : queued_) {
    std::exception_ptr error;
    try {
      operation->work_->Collect(*queue_, (end - first_queued_) / length_, operation->counters_);
    } catch (...) {
      error = std::current_exception();
    }
    operation->Complete(error);
  }
  queued_.clear();
  length_ = 0;
  draining_ = false;
}

void Channel::Fail(const std::exception& error) {
  device_.NoteFailure();
  open_ = false;
  queue_.reset();
  const auto failure = std::make_exception_ptr(DeviceError(device_.Name() + " failed: " + error.what()));
  for (const std::shared_ptr<Operation>& operation : queued_) operation->Complete(failure);
  queued_.clear();
  length_ = 0;
  draining_ = false;
}

}  // namespace pbricks::runtime
