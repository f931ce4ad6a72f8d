#pragma once

#include <atomic>
#include <mutex>

#include "pbricks/errors.hpp"
#include "runtime/job/job.hpp"
#include "runtime/order/dispatcher.hpp"

namespace pbricks::runtime {

/// Tells Options::progress of a job's tasks, and its tasks of the answer.
class Progress {
 public:
  Progress(const Job& job, const ir::Box& box) : callback_(job.settings.progress), total_(box.Size()) {}

  /// The most elements that a task should have, for reports to be frequent enough.
  static std::int64_t TaskLimit(const Job& job, const ir::Box& box) {
    constexpr std::int64_t kSteps = 32;
    return job.settings.progress ? (box.Size() - 1) / kSteps + 1 : box.Size();
  }

  void Advance(std::int64_t elements) {
    if (!callback_) return;
    const std::scoped_lock lock(mutex_);
    done_ += elements;
    const Dispatcher::Stall stall;
    if (!stopped_ && !callback_(static_cast<double>(done_) / static_cast<double>(total_))) stopped_ = true;
  }

  /// No further task should start.
  bool IsStopped() const { return stopped_; }
  void Stop() { stopped_ = true; }
  /// After all tasks have ended: throws if some were left out.
  void ThrowIfCancelled() const {
    if (stopped_ && done_ < total_) throw Cancelled("Options::progress cancelled the launch");
  }

 private:
  const ProgressCallback& callback_;
  const std::int64_t total_;
  std::mutex mutex_;
  std::int64_t done_ = 0;
  std::atomic<bool> stopped_ = false;
};

}  // namespace pbricks::runtime
