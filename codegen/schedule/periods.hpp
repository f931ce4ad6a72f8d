#pragma once

#include "ir/facts.hpp"

namespace pbricks::codegen {

inline constexpr std::int64_t kLongestPeriod = 16;

/// The short length after which the kernel's remainders of x repeat, such as 3 for `x % 3`; 1 if it has none.
std::int64_t FindPeriod(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box);

/// For a kernel whose tiles start at multiples of their `length` on x: makes `position x` the number of the
/// tile. `starts` bounds the position, and the result bounds the new one.
ir::Box NumberTiles(ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& starts, std::int64_t length);

/// That result alone.
ir::Box TileNumbers(ir::Box starts, std::int64_t length);

}  // namespace pbricks::codegen
