#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Rewrites each access's offset as a sum in a fixed order with its constant last. Equal offsets
/// then share a register, and offsets that are linear in a position show it.
/// Positions are multiples of `granule`. If streams start at multiples of `stream_alignment`,
/// their accesses get the alignment that follows.
void NormalizeOffsets(Kernel& kernel, const Facts& facts, const Box& box, const Triple& granule = {1, 1, 1},
                      std::int64_t stream_alignment = 1);

}  // namespace pbricks::ir
