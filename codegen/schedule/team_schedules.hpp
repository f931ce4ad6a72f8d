#pragma once

#include <vector>

#include "codegen/schedule/outline.hpp"

namespace pbricks::codegen {

/// The schedules in which a GPU team shares its elements' loops.
struct TeamSchedules {
  std::vector<Schedule> list;  ///< The likeliest first.
  bool likely = false;         ///< They should beat those in which each thread works alone.
};

TeamSchedules ProposeSharedLoops(const Outline& outline);

/// True if a GPU thread may run several of the elements inside the halo in lockstep.
bool CanTile(const Outline& outline);

/// True if the team may give up at a fault, and find it again by running its elements one by one.
bool CanCooperate(const Outline& outline);

}  // namespace pbricks::codegen
