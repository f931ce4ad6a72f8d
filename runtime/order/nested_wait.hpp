#pragma once

namespace pbricks::runtime {

class Operation;

/// While one lives, the launches that this thread works for are known to wait for `target`: their kernel or
/// progress callback does.
class NestedWait {
 public:
  /// Throws an ArgumentError if the wait could never end.
  explicit NestedWait(Operation& target);
  NestedWait(const NestedWait&) = delete;
  NestedWait& operator=(const NestedWait&) = delete;
  ~NestedWait();

  /// Throws that error.
  [[noreturn]] static void Refuse();
};

}  // namespace pbricks::runtime
