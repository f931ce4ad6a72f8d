#pragma once

#include "ir/derivatives/loop_plans.hpp"

namespace pbricks::ir::derivatives {

/// Gives the primal, not yet planned, in which some loops compute the slopes of their results themselves and
/// count as passive: those for which that costs less than the log that `loops` plans for them. With
/// `in_sums` so do loops without a log, though only the finished passes tell whether that pays.
Reversible CarrySlopes(const Primal& primal, const std::map<Label, LoopPlan>& loops, bool in_sums);

}  // namespace pbricks::ir::derivatives
