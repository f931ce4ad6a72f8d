// How a kernel uses what its atomics read.
#pragma once

#include <optional>

#include "frontend/points_to.hpp"

namespace pbricks::frontend {

/// Finds a loop in which an element may wait for another, as for a lock, or for the host. Lanes in
/// lockstep would wait for ever.
std::optional<Obstacle> FindWait(const Unit& unit, PointsTo& points_to);

/// Drops the fences if no element can tell in which order the atomics happened.
void DropIdleFences(llvm::Function& function);

}  // namespace pbricks::frontend
