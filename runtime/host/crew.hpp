#pragma once

#include "runtime/host/range_work.hpp"

namespace pbricks::runtime {

/// How many threads a launch may have, with the caller.
int Cores();

/// OnAllCores, by workers that wait for it. False, with nothing done, if another launch has them or the
/// program has limited TBB's threads.
bool TryOnCrew(std::int64_t count, bool is_even, const RangeWork& work);

}  // namespace pbricks::runtime
