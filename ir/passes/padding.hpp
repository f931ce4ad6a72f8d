#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Makes all elements run the same trips of the kernel's first loop, if it only reads and many of them run
/// most of those anyway. Returns whether it did. The shapes must be known.
///
/// The added trips read nothing outside the footprints of `box`. So the kernel may then run only where the
/// streams hold what all of the box needs. It must use `position` alone for its place.
bool PadLoop(Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir
