#include "runtime/support/shapes.hpp"

#include <algorithm>

#include "pbricks/errors.hpp"
#include "pbricks/view.hpp"

namespace pbricks::runtime {

ir::Extents ExtentsOf(const Shape& shape) {
  ir::Extents extents;
  extents.rank = shape.Rank();
  for (int axis = 0; axis < extents.rank; ++axis) extents.lengths[axis] = shape[extents.rank - 1 - axis];
  return extents;
}

std::string Spell(const ir::Extents& extents) {
  std::string text = "{";
  for (int axis = extents.rank - 1; axis >= 0; --axis) {
    text += std::to_string(extents.lengths[axis]) + (axis > 0 ? ", " : "}");
  }
  return text;
}

std::int64_t BytesOf(const ir::Extents& extents, std::int64_t element_size) {
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(extents.Size(), element_size, &bytes)) {
    throw ArgumentError("the shape " + Spell(extents) + " has more bytes than 63 bits can count");
  }
  return bytes;
}

}  // namespace pbricks::runtime

namespace pbricks::detail {

void RefuseLengths(const std::int64_t* lengths, int rank) {
  ir::Extents extents;
  extents.rank = rank;
  std::reverse_copy(lengths, lengths + rank, extents.lengths.begin());
  const bool negative = std::ranges::min(extents.lengths) < 0;
  throw ArgumentError("the shape " + runtime::Spell(extents) +
                      (negative ? " has a negative length" : " has more elements than 63 bits can count"));
}

void RefuseAxis(int axis, int rank) {
  throw ArgumentError("a shape of rank " + std::to_string(rank) + " has no axis " + std::to_string(axis));
}

void RequireSize(const Shape& shape, std::size_t count) {
  if (static_cast<std::size_t>(shape.Size()) == count) return;
  throw ArgumentError("the shape " + runtime::Spell(runtime::ExtentsOf(shape)) + " has " +
                      std::to_string(shape.Size()) + " elements, but the range has " + std::to_string(count));
}

}  // namespace pbricks::detail
