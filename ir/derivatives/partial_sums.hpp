// Long sums into few slots, made in parts that run side by side.
#pragma once

#include "ir/derivatives/terms.hpp"

namespace pbricks::ir::derivatives {

/// A warp, or two of the widest vectors.
inline constexpr std::int64_t kLanes = 32;

/// Cuts a box of readers into about `wish` parts and lanes. Lanes lie along x.
Split SplitOf(const Triple& lengths, std::int64_t wish, bool has_lanes);

/// A worker of a pass that makes partial sums.
struct Share {
  Split split;
  Reg part = kNoReg;
  Reg lane = kNoReg;
};

/// Emits code that visits the share's positions in a box of those lengths, in order.
void VisitShare(Builder& builder, const Share& share, const Triple& lengths,
                const std::function<void(const Shift&)>& visit);

/// The target's pass in which each element makes one partial sum of one slot.
PartialSums& PartialSumsOf(Sums& sums, Target& target, Split split);

/// Which slot and share the running element of that pass has.
struct Assignment {
  Shift position{};
  Reg index = kNoReg;
  Share share;
};
Assignment FindAssignment(Builder& builder, const Extents& slots, Split split);

/// Joins partial sums. Gives the passes that do so while they are many, and leaves the rest to the target's
/// collector.
std::vector<PartialSums> JoinParts(Sums& sums, Target& target, const PartialSums& parts);

/// Memory for partial sums of the target's slots. Gives its object.
int AddPartialMemory(Sums& sums, const Target& target, ParameterKind kind, const Extents& extents);

}  // namespace pbricks::ir::derivatives
