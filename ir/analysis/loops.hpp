#pragma once

#include <unordered_map>

#include "ir/definitions.hpp"

namespace pbricks::ir {

/// By loop parameter: the greatest power of two, if above 1, that divides all its values.
std::unordered_map<Reg, std::int64_t> FindCounterMultiples(const Kernel& kernel,
                                                           const Definitions& definitions);

/// A loop with one exit and one `continue`, whose counter goes from a constant to a constant.
struct CountedLoop {
  Reg counter;
  std::int64_t step;
  double trips;             ///< To within one.
  const Instruction* exit;  ///< The `if` in the loop's own region that leaves it.
};
std::optional<CountedLoop> FindCount(const Instruction& loop, const Definitions& definitions);

}  // namespace pbricks::ir
