#pragma once

#include <exception>
#include <string>
#include <vector>

#include "pbricks/cluster/detail/interface.hpp"

namespace pbricks::runtime {

/// Keeps the ranks of one collective operation in step. A rank that fails goes on sending and receiving
/// until the next meeting, where all throw.
class Agreement {
 public:
  explicit Agreement(detail::Transport& transport) : transport_(transport) {}

  /// Skips `action` if an earlier one failed.
  template <class Action>
  void Try(const Action& action) {
    try {
      if (!error_) action();
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  /// Gives every rank's `payload`. Throws the error of the lowest rank that failed, or an ArgumentError if
  /// the ranks differ in `operation`, which follows "rank 3 " in a sentence.
  std::vector<std::string> Meet(const std::string& operation, const std::string& payload = {});

 private:
  detail::Transport& transport_;
  std::exception_ptr error_;
};

}  // namespace pbricks::runtime
