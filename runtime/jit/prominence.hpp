#pragma once

#include <algorithm>
#include <atomic>

namespace pbricks::runtime {

/// Decides how fast a kernel earns compilations that it can do without. Its time counts in proportion to its
/// share of all kernels' time. So a kernel that runs alone is tuned within a few compilations' time, while a
/// program of many kernels, each of which can gain it little, spends only a small part of its time on them.
class Prominence {
 public:
  /// What a launch that took `seconds` earns.
  double Weigh(double seconds) {
    const double before = all_seconds.fetch_add(seconds, std::memory_order_relaxed);
    const double latest = latest_.exchange(before + seconds, std::memory_order_relaxed);
    const double others = latest < 0 ? 0 : before - latest;
    return others > 0 ? seconds * std::max(seconds / (seconds + others), kLeastShare) : seconds;
  }

 private:
  /// Another schedule gains a tenth or so, so this much is still worth spending in a long run.
  static constexpr double kLeastShare = 1.0 / 32;

  static inline constinit std::atomic<double> all_seconds = 0;  // NOLINT(readability-identifier-naming)
  /// What `all_seconds` was after this kernel's last launch.
  std::atomic<double> latest_ = -1;
};

}  // namespace pbricks::runtime
