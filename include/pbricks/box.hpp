#pragma once

#include <cstdint>

#include "pbricks/detail/loop_primitives.hpp"
#include "pbricks/shape.hpp"

namespace pbricks {
namespace detail {

/// One index for each of one to three axes, slowest first.
struct Corner {
  template <Length... Indices>
    requires(sizeof...(Indices) >= 1 && sizeof...(Indices) <= 3)
  constexpr Corner(Indices... indices)  // NOLINT(*-explicit-*): it is written as a braced list
      : at{static_cast<std::int64_t>(indices)...}, rank(sizeof...(Indices)) {}

  std::int64_t at[3];  // NOLINT(*-avoid-c-arrays)
  int rank;
};

}  // namespace detail

/// The indices from `first` up to, but not including, `end` on each of one to three axes, slowest first:
/// `Box{{1, 1}, {ny - 1, nx - 1}}`. They may be negative. It is empty if any end is not above its first.
class Box {
 public:
  /// Corners that differ in their number of axes are an ArgumentError.
  constexpr Box(const detail::Corner& first, const detail::Corner& end) : first_(first), end_(end) {
    if (first.rank != end.rank)
      detail::RefuseUse("the corners of a Box differ in their number of axes", "", 0);
  }

  constexpr int Rank() const { return first_.rank; }
  constexpr std::int64_t First(int axis) const { return first_.at[Checked(axis)]; }
  constexpr std::int64_t End(int axis) const { return end_.at[Checked(axis)]; }

  /// The lengths of its axes.
  constexpr Shape GetShape() const {
    if (Rank() == 1) return Shape{Length(0)};
    return Rank() == 2 ? Shape{Length(0), Length(1)} : Shape{Length(0), Length(1), Length(2)};
  }

 private:
  constexpr int Checked(int axis) const {
    if (axis < 0 || axis >= Rank()) detail::RefuseAxis(axis, Rank());
    return axis;
  }

  constexpr std::int64_t Length(int axis) const {
    std::int64_t length = 0;
    if (End(axis) > First(axis) && __builtin_sub_overflow(End(axis), First(axis), &length))
      detail::RefuseUse("a Box has more elements than 63 bits can count", "", 0);
    return length;
  }

  detail::Corner first_;
  detail::Corner end_;
};

}  // namespace pbricks
