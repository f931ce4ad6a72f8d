#pragma once

#include <csignal>

namespace pbricks::runtime {

/// Blocks the program's signals on this thread while it lives. Wrap it around whatever may start a thread:
/// the new thread inherits the mask, so a signal sent to the process goes to one of the program's own.
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { Lift(); }

  /// Lets the signals through for a while, and blocks them again.
  void Lift() const;
  static void Resume();

 private:
  sigset_t before_{};
};

}  // namespace pbricks::runtime
