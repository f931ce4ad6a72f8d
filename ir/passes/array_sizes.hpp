// Local arrays whose length the launch decides. The front end leaves a `reserve` where each is declared.
#pragma once

#include <vector>

#include "ir/facts.hpp"

namespace pbricks::ir {

/// The most that one element's local arrays may hold.
inline constexpr std::int64_t kMaxPrivateBytes = std::int64_t{64} * 1024;

/// The host values that decide the lengths.
std::vector<HostValue> ValuesBehindLengths(const Kernel& kernel);

/// Gives each array room for the greatest length that it can have under `facts`, and removes the `reserve`s.
/// If they do not fit, the kernel needs the host.
void SizeArrays(Kernel& kernel, const Facts& facts);

}  // namespace pbricks::ir
