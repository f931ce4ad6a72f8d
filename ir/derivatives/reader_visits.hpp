#pragma once

#include "ir/derivatives/readers.hpp"

namespace pbricks::ir::derivatives {

struct Reader {
  Shift position{};
  Reg trip = kNoReg;
};

/// Emits code with which the running element visits readers of a slot in order. With a `split` it is one of a
/// pass of partial sums, and otherwise the slot itself. No reader has more than `most_trips`.
void VisitReaders(Builder& builder, const Sums& sums, const Extents& slots, const Pattern& pattern,
                  const std::optional<Split>& split, Reg most_trips,
                  const std::function<void(const Reader&)>& visit);

/// The lengths of the axes along which all elements read the same slots. A split cuts the box of those.
Triple SharingLengths(const Pattern& pattern);

/// A shape for `size` slots in a line, whose axes follow the pattern's factors where they can.
Extents FoldLine(std::int64_t size, const Pattern& pattern);

}  // namespace pbricks::ir::derivatives
