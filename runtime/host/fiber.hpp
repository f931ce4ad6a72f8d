#pragma once

#include <functional>
#include <memory>

namespace pbricks::runtime {

/// A function with its own stack that can be left and resumed, always on the thread that made it.
/// Sanitizers are told of each switch.
class Fiber {
 public:
  /// `body` starts at the first Resume, must not throw, and must have returned before the fiber is
  /// destroyed. Throws a ProviderError if there is no memory for a stack.
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Returns when the body calls Suspend or ends.
  void Resume();
  void Suspend();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pbricks::runtime
