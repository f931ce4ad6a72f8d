#pragma once

#include "ir/derivatives/draft.hpp"

namespace pbricks::ir::derivatives {

/// Writes out the trips of short loops with constant counts, where that lets the slots of an active stream
/// find their readers.
void UnrollShortLoops(Draft& draft, const Question& question);

/// The same for the loops that copy a large struct word by word, which would otherwise seem to mix its
/// integers with its active numbers.
void UnrollCopies(Draft& draft, const Question& question);

}  // namespace pbricks::ir::derivatives
