#pragma once

#include "ir/derivatives/inductions.hpp"
#include "ir/derivatives/primal.hpp"

namespace pbricks::ir::derivatives {

/// How a loop is reversed.
struct LoopPlan {
  /// Its trips may be reversed in their own order, so nothing is logged.
  bool is_independent = false;
  /// Of such a loop, by the index of each active parameter: the results in which that sum ends.
  std::map<std::size_t, std::vector<std::size_t>> sums;
  /// Of any other: a bound on the records that it has in the log at once.
  std::optional<std::int64_t> most_records;
};

/// A kernel with single exits, ready to be reversed.
struct Reversible {
  Kernel kernel;
  std::vector<bool> active;  ///< By register.
  std::map<Reg, Induction> counters;
  std::map<Label, LoopPlan> loops;
};

Reversible PlanReversal(const Primal& primal, const Facts& facts);

}  // namespace pbricks::ir::derivatives
