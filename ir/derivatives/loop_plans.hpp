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

/// A kernel on its way to be reversed.
struct Reversible {
  Kernel kernel;
  std::vector<bool> active;  ///< By register.
  /// The results of `fma slope, input, value`, which have that derivative but are equal to `value`.
  std::set<Reg> links;
  std::map<Reg, Induction> counters;
  std::map<Label, LoopPlan> loops;
};

/// The result has single exits. For `slopes_in_sums`, see CarrySlopes.
Reversible PlanReversal(const Primal& primal, const Facts& facts, bool slopes_in_sums);

}  // namespace pbricks::ir::derivatives
