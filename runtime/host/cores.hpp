#pragma once

#include <cstdint>
#include <utility>

#include "runtime/host/range_work.hpp"

namespace pbricks::runtime {

/// Calls `work` on all cores with ranges that together cover [0, count); on this thread for one.
/// If `is_even`, each costs the same, so the ranges can be longer.
void OnAllCores(std::int64_t count, bool is_even, const RangeWork& work);

/// The most threads that OnAllCores would use for `count`.
int ThreadsFor(std::int64_t count);

/// While one lives, OnAllCores keeps to this thread, since the caller has work for the other cores already.
class KeepToThisCore {
 public:
  KeepToThisCore() : outer_(std::exchange(is_kept, true)) {}
  KeepToThisCore(const KeepToThisCore&) = delete;
  KeepToThisCore& operator=(const KeepToThisCore&) = delete;
  ~KeepToThisCore() { is_kept = outer_; }

  static bool Applies() { return is_kept; }

 private:
  static inline constinit thread_local bool is_kept = false;  // NOLINT(readability-identifier-naming)
  bool outer_;
};

}  // namespace pbricks::runtime
