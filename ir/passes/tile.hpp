#pragma once

#include "ir/analysis/uniformity.hpp"
#include "ir/facts.hpp"

namespace pbricks::ir {

/// What differs between the elements of a tile. The kernel must use `position` alone for its place.
Uniformity FindTileUniformity(const Kernel& kernel, const Triple& tile);

/// False if the elements' steps may not interleave: one that faults, prints or updates an
/// accumulator must run alone. With `any_fault`, it does not matter which element faults first.
bool CanTile(const Kernel& kernel, bool any_fault = false);

/// Makes the kernel run a whole tile of elements, whose first is at `position`. They go in lockstep
/// wherever they take the same branches, so that Simplify leaves one copy of what they share.
/// A tile that starts between two multiples of its size overlaps the one before, and its elements in the
/// overlap have no effects. Tiles start at multiples of `granule`, and no atomic's result may be used.
void Tile(Kernel& kernel, const Triple& tile, const Triple& granule);

}  // namespace pbricks::ir
