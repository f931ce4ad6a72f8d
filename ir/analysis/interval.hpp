#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/op.hpp"
#include "ir/type.hpp"

namespace pbricks::ir {

/// The signed values from `low` to `high`, both included. A bool is 0 or 1.
struct Interval {
  std::int64_t low = 0;
  std::int64_t high = -1;

  static Interval Of(std::int64_t value) { return {value, value}; }
  static Interval Full(Type type) {
    if (type == Type::kBool) return {0, 1};
    const std::int64_t high = INT64_MAX >> (64 - BitWidth(type));
    return {-high - 1, high};
  }

  bool Empty() const { return low > high; }
  bool Single() const { return low == high; }
  bool Within(Interval other) const { return Empty() || (low >= other.low && high <= other.high); }
  Interval Meet(Interval other) const { return {std::max(low, other.low), std::min(high, other.high)}; }
  Interval Join(Interval other) const {
    if (Empty() || other.Empty()) return Empty() ? other : *this;
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  bool operator==(const Interval&) const = default;
};

/// Bounds on an integer instruction's result. `type` is that of its first operand, and a unary
/// instruction ignores `right`.
Interval Bound(Op op, Type type, Type result, Interval left, Interval right, bool no_signed_wrap);

/// False if an addition, subtraction, multiplication or left shift stays within its signed type.
bool MayWrap(Op op, Type type, Interval left, Interval right);

/// Narrows both sides of an integer comparison, given its outcome.
void Constrain(Op op, bool outcome, Interval& left, Interval& right);

}  // namespace pbricks::ir
