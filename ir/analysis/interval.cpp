#include "ir/analysis/interval.hpp"

#include <bit>
#include <optional>

namespace pbricks::ir {
namespace {

__extension__ using Wide = __int128;

struct WideInterval {
  Wide low;
  Wide high;
};

template <class Function>
WideInterval Corners(Interval left, Interval right, Function function) {
  const auto [low, high] = std::minmax({function(left.low, right.low), function(left.low, right.high),
                                        function(left.high, right.low), function(left.high, right.high)});
  return {low, high};
}

bool IsShiftCount(Interval count, Type type) { return count.Within({0, BitWidth(type) - 1}); }

/// The result in unbounded integers.
std::optional<WideInterval> Exact(Op op, Type type, Interval left, Interval right) {
  switch (op) {
    case Op::kAdd: return Corners(left, right, [](Wide a, Wide b) { return a + b; });
    case Op::kSub: return Corners(left, right, [](Wide a, Wide b) { return a - b; });
    case Op::kMul: return Corners(left, right, [](Wide a, Wide b) { return a * b; });
    case Op::kShl:
      if (!IsShiftCount(right, type)) return std::nullopt;
      return Corners(left, right, [](Wide a, Wide b) { return a * (Wide{1} << b); });
    case Op::kAShr:
      if (!IsShiftCount(right, type)) return std::nullopt;
      return Corners(left, right, [](Wide a, Wide b) { return a >> b; });
    case Op::kSDiv:
      if (right.low <= 0) return std::nullopt;
      return Corners(left, right, [](Wide a, Wide b) { return a / b; });
    default: return std::nullopt;
  }
}

Interval BoundArithmetic(Op op, Type type, Interval left, Interval right, bool no_signed_wrap) {
  const Interval full = Interval::Full(type);
  const auto exact = Exact(op, type, left, right);
  if (!exact || exact->low > full.high || exact->high < full.low) return full;
  // A bounds check must not be proved by assuming that an int does not overflow.
  const bool clips = no_signed_wrap && type == Type::kI64;
  if (!clips && (exact->low < full.low || exact->high > full.high)) return full;
  return {static_cast<std::int64_t>(std::max<Wide>(exact->low, full.low)),
          static_cast<std::int64_t>(std::min<Wide>(exact->high, full.high))};
}

Interval BoundComparison(Op op, Interval left, Interval right) {
  const auto possible = [&](bool outcome) {
    Interval a = left;
    Interval b = right;
    Constrain(op, outcome, a, b);
    return !a.Empty() && !b.Empty();
  };
  return {possible(false) ? 0 : 1, possible(true) ? 1 : 0};
}

Interval BoundLogic(Op op, Type type, Interval left, Interval right) {
  // LLVM writes n - 1 - x as n + ~x.
  if (op == Op::kXor && right == Interval::Of(-1)) return {~left.high, ~left.low};
  if (type == Type::kBool) {
    if (op == Op::kAnd) return {left.low & right.low, left.high & right.high};
    if (op == Op::kOr) return {left.low | right.low, left.high | right.high};
    return left.Single() && right.Single() ? Interval::Of(left.low ^ right.low) : Interval{0, 1};
  }
  if (left.low >= 0 && right.low >= 0) {
    if (op == Op::kAnd) return {0, std::min(left.high, right.high)};
    const auto highest = static_cast<std::uint64_t>(std::max(left.high, right.high));
    return {0, static_cast<std::int64_t>((std::uint64_t{1} << std::bit_width(highest)) - 1)};
  }
  if (op == Op::kAnd && (left.low >= 0 || right.low >= 0)) return {0, left.low >= 0 ? left.high : right.high};
  return Interval::Full(type);
}

Interval BoundUnsigned(Op op, Type type, Interval left, Interval right) {
  const Interval full = Interval::Full(type);
  const bool natural = left.low >= 0 && right.low >= 0;
  switch (op) {
    case Op::kUDiv: return natural ? BoundArithmetic(Op::kSDiv, type, left, right, false) : full;
    case Op::kURem:
      return right.low > 0 ? Interval{0, std::min(right.high - 1, natural ? left.high : full.high)} : full;
    case Op::kLShr:
      if (natural) return BoundArithmetic(Op::kAShr, type, left, right, false);
      return right.low > 0 && IsShiftCount(right, type) ? Interval{0, full.high >> (right.low - 1)} : full;
    case Op::kUMin:
      if (natural) return {std::min(left.low, right.low), std::min(left.high, right.high)};
      return BoundLogic(Op::kAnd, type, left, right);
    default: return natural ? Interval{std::max(left.low, right.low), std::max(left.high, right.high)} : full;
  }
}

void ConstrainOrder(Interval& below, Interval& above, bool strictly) {
  const int gap = strictly ? 1 : 0;
  if (strictly && (above.high == INT64_MIN || below.low == INT64_MAX)) {
    below = above = Interval{};
    return;
  }
  below.high = std::min(below.high, above.high - gap);
  above.low = std::max(above.low, below.low + gap);
}

void Exclude(Interval& interval, Interval excluded) {
  if (!excluded.Single()) return;
  if (interval == excluded) {
    interval = Interval{};
  } else if (interval.low == excluded.low) {
    ++interval.low;
  } else if (interval.high == excluded.low) {
    --interval.high;
  }
}

}  // namespace

bool MayWrap(Op op, Type type, Interval left, Interval right) {
  const Interval full = Interval::Full(type);
  const auto exact = Exact(op, type, left, right);
  return !exact || exact->low < full.low || exact->high > full.high;
}

Interval Bound(Op op, Type type, Type result, Interval left, Interval right, bool no_signed_wrap) {
  const Interval full = Interval::Full(result);
  switch (op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kShl:
    case Op::kAShr:
    case Op::kSDiv: return BoundArithmetic(op, type, left, right, no_signed_wrap);
    case Op::kUDiv:
    case Op::kURem:
    case Op::kLShr:
    case Op::kUMin:
    case Op::kUMax: return BoundUnsigned(op, type, left, right);
    case Op::kSRem:
      if (right.low <= 0) return full;
      return Interval{1 - right.high, right.high - 1}.Meet(left.Join(Interval::Of(0)));
    case Op::kSMin: return {std::min(left.low, right.low), std::min(left.high, right.high)};
    case Op::kSMax: return {std::max(left.low, right.low), std::max(left.high, right.high)};
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor: return BoundLogic(op, type, left, right);
    case Op::kPopCount:
    case Op::kLeadingZeros:
    case Op::kTrailingZeros: return {0, BitWidth(type)};
    case Op::kEq:
    case Op::kNe:
    case Op::kSLt:
    case Op::kSLe:
    case Op::kULt:
    case Op::kULe: return BoundComparison(op, left, right);
    case Op::kTrunc: return left.Within(full) ? left : full;
    case Op::kSExt: return type == Type::kBool ? Interval{-left.high, -left.low} : left;
    case Op::kZExt:
      return left.low >= 0 ? left : Interval{0, static_cast<std::int64_t>(Truncate(~Bits{0}, type))};
    default: return full;
  }
}

void Constrain(Op op, bool outcome, Interval& left, Interval& right) {
  if (op == Op::kEq || op == Op::kNe) {
    if (outcome == (op == Op::kEq)) {
      left = right = left.Meet(right);
    } else {
      Exclude(left, right);
      Exclude(right, left);
    }
    return;
  }
  Interval& below = outcome ? left : right;
  Interval& above = outcome ? right : left;
  if (op == Op::kULt || op == Op::kULe) {
    // A negative value is a huge unsigned one, so it bounds nothing.
    if (above.low < 0) return;
    below.low = std::max<std::int64_t>(below.low, 0);
  }
  ConstrainOrder(below, above, outcome == (op == Op::kSLt || op == Op::kULt));
}

}  // namespace pbricks::ir
