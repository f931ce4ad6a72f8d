#pragma once

#include <cstdint>
#include <string_view>

namespace pbricks::runtime {

/// Seconds on a steady clock.
double Now();

/// A stretch of the timeline in PBRICKS_TRACE.
struct Activity {
  std::string_view category;  ///< "compile", "transfer" or "task".
  std::string_view name;
  std::string_view place;
  std::int64_t amount = 0;  ///< Bytes or elements.
};

/// Adds an activity of this thread to the trace, if there is one.
void Trace(const Activity& activity, double begin, double end) noexcept;

/// Traces its own lifetime, and adds the length to `seconds`.
class Timer {
 public:
  Timer(double& seconds, const Activity& activity) : seconds_(seconds), activity_(activity) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() {
    const double end = Now();
    seconds_ += end - begin_;
    Trace(activity_, begin_, end);
  }

 private:
  double& seconds_;
  Activity activity_;
  double begin_ = Now();
};

}  // namespace pbricks::runtime
