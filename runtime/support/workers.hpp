// Threads for work that blocks on devices or on other launches, which must not occupy oneTBB's.
#pragma once

#include <functional>

namespace pbricks::runtime {

/// Starts `work`, which does not throw, on another thread; on this one if there can be no other.
void Post(std::function<void()> work);

/// Calls `work` with each number below `count` at the same time, and waits for all. Throws the
/// exception of the lowest that failed.
void RunTogether(int count, const std::function<void(int)>& work);

/// How many threads should copy to or from one device.
int TransferThreads();

}  // namespace pbricks::runtime
