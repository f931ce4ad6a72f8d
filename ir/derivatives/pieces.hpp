#pragma once

#include "ir/derivatives/terms.hpp"

namespace pbricks::ir::derivatives {

/// A box of elements in which an integer is affine in the position.
struct Piece {
  Box box;
  std::int64_t first = 0;  ///< Its value at the box's first corner.
  Triple slopes{};         ///< 0 on an axis of length 1.
};

/// Cuts a box of the domain into a few pieces for a sum of the main kernel's registers. None if something
/// other than the position decides the sum, or if it would take many.
std::vector<Piece> CutIntoPieces(const Sums& sums, const Affine& sum, const Box& box);

}  // namespace pbricks::ir::derivatives
