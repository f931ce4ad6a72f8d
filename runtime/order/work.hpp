#pragma once

#include "runtime/devices/accelerator.hpp"

namespace pbricks::runtime {

/// What an Operation does. It is either run, which blocks, or queued on a device behind the work
/// that it follows, which needs no thread and no wait.
class Work {
 public:
  Work() = default;
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  virtual ~Work() = default;

  /// Does all of it, after everything that it follows is done.
  virtual void Run(Counters& counters) = 0;
  /// True if the caller should run it at once where nothing precedes it.
  virtual bool IsBrief() const = 0;
  /// True if a device does it in about the time that a wait takes anyway.
  virtual bool IsSlight() const { return false; }
  /// Copies what belongs to the caller, who is about to return.
  virtual void Detach() {}
  /// The bytes of those copies.
  virtual std::int64_t OwnBytes() const { return 0; }

  /// The device that it can be queued on as the data now lies, or null. It changes no data, and may
  /// be followed by Run or another Reserve. The other three then follow in order.
  virtual Accelerator* Reserve() { return nullptr; }
  /// Notes where the results will be.
  virtual void Commit() {}
  /// Takes one status slot at most. It must not allocate device memory or call a Storage.
  virtual void Enqueue(StagedQueue& /*queue*/) {}
  /// After the queue was waited for, which took about `seconds` for this work.
  virtual void Collect(const StagedQueue& /*queue*/, double /*seconds*/, Counters& /*counters*/) {}
};

}  // namespace pbricks::runtime
