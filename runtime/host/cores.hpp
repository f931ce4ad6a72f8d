#pragma once

#include <cstdint>
#include <functional>

namespace pbricks::runtime {

/// Calls `work` on all cores with ranges that together cover [0, count); on this thread for one.
/// If `is_even`, each costs the same, so the ranges can be longer.
void OnAllCores(std::int64_t count, bool is_even,
                const std::function<void(std::int64_t, std::int64_t)>& work);

/// The most threads that OnAllCores would use for `count`.
int ThreadsFor(std::int64_t count);

}  // namespace pbricks::runtime
