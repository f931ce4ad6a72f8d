#pragma once

#include <map>
#include <optional>

#include "ir/analysis/ranges.hpp"

namespace pbricks::ir::derivatives {

/// A loop's parameter to which every trip adds one constant.
struct Induction {
  Label loop = 0;
  Reg first = kNoReg;
  std::int64_t step = 0;
  /// No sum wraps around.
  bool is_exact = false;
  Interval range;

  /// A bound on the trips of its loop, if it gives one of use.
  std::optional<std::int64_t> MostTrips() const;
};

std::map<Reg, Induction> FindInductions(const Kernel& kernel, const Ranges& ranges);

}  // namespace pbricks::ir::derivatives
