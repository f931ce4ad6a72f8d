// How a tape hears of the launches of its thread.
#pragma once

#include <memory>
#include <utility>

#include "runtime/graph/stage.hpp"
#include "runtime/order/operation.hpp"

namespace pbricks::runtime {

/// A launch that was recorded. If it ends before Started is called, the launch has failed.
class Recorded {
 public:
  Recorded() = default;
  Recorded(const Recorded&) = delete;
  Recorded& operator=(const Recorded&) = delete;
  virtual ~Recorded() = default;

  /// Null if the launch is done.
  virtual void Started(std::shared_ptr<Operation> operation) = 0;
};

class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;

  /// It may throw to refuse the launch, or give its operands other memory. The stages must then run unfused.
  virtual std::unique_ptr<Recorded> Hear(Stages& stages) = 0;

  /// That of this thread, or null.
  static constinit inline thread_local Listener* current = nullptr;
};

/// While it lives, this thread has no listener.
class Unheard {
 public:
  Unheard() : listener_(std::exchange(Listener::current, nullptr)) {}
  Unheard(const Unheard&) = delete;
  Unheard& operator=(const Unheard&) = delete;
  ~Unheard() { Listener::current = listener_; }

 private:
  Listener* listener_;
};

}  // namespace pbricks::runtime
