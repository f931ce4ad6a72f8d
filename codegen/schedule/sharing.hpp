#pragma once

#include <map>
#include <vector>

#include "codegen/schedule.hpp"
#include "ir/analysis/terms.hpp"

namespace pbricks::codegen {

/// A set of axes, with bit 0 for x.
using Axes = unsigned;

/// The axes on which `lengths` is above 1.
Axes AxesOf(const ir::Triple& lengths);

struct SharedLoop {
  ir::Instruction loop;
  ir::LoopTerms parts;
  /// The team's elements may make different numbers of trips, or some none at all.
  bool ragged = false;
  /// They also start at different places, as the rows of a sparse matrix do.
  bool packed = false;
  /// What follows the loop, up to the next shared one.
  ir::Region after;
};

/// A kernel's body, cut at the outermost loops whose terms a team can compute together.
struct Sharing {
  /// Instructions that are safe for any element of the domain at any time, taken out of the rest.
  ir::Region recipes;
  ir::Region start;
  std::vector<SharedLoop> loops;
  /// A break to it ends the element.
  ir::Label done = 0;
  /// By register: the axes of the team along which it may differ.
  std::vector<Axes> axes;
};

/// With `reused_only`, a term must be the same along some axis of the team, as a product's operands are.
/// The kernel must use `position` alone for its place. Its body is rearranged, and keeps its meaning.
Sharing FindSharing(ir::Kernel& kernel, Axes team, bool reused_only);

/// True if the accesses that differ along exactly these axes find the next trip's bytes beside their own.
bool RunsAlongTrips(const Sharing& sharing, const SharedLoop& shared, Axes axes);

/// True if the loop only joins its terms, and another order would round some of them differently.
bool HasFloatingSums(const ir::Kernel& kernel, const SharedLoop& shared);

}  // namespace pbricks::codegen
