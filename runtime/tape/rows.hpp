// Derivatives of launches over a mesh.
#pragma once

#include "runtime/graph/stage.hpp"
#include "runtime/tape/derived.hpp"

namespace pbricks::runtime::tape {

/// The kernel to differentiate for a job over a mesh: the one whose offsets count from the element's row.
/// Marks those parameters in `casts`.
const CachedKernel& UseRows(const Job& job, Casts& casts);

/// Throws a GradientError if an increment of active numbers has a `+=` that is not their sum.
void RequirePlainSums(const Job& job, const Derived& derived);

/// Throws a GradientError if ranks read active data through a map, and each holds all of it.
void RequireDistributedReads(const Stage& stage, const Casts& casts);

/// Makes `job`, which is bound for a pass of a derivative of `original`, reach its rows through the same
/// maps.
void FollowMaps(Job& job, const Job& original, const Derived& derived, const DerivedPass& pass);

}  // namespace pbricks::runtime::tape
