// Indices such as (x + 1) % width, max(x - 1, 0) and x == 0 ? width - 1 : x - 1 are affine but for a few
// jumps. This evaluates an index for a whole box at once, with affine functions for values. A comparison or
// a quotient that is not the same throughout the box cuts it in two, and each part is tried again.
#include "ir/derivatives/pieces.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ir/evaluate.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// Both ends and the middle of three axes.
constexpr std::size_t kMostPieces = 27;
/// Sums of a few such values cannot overflow.
constexpr double kLargest = 0x1p58;

using Value = std::optional<Piece>;

class Evaluator {
 public:
  Evaluator(const Sums& sums, const Box& box) : sums_(sums), box_(box) {}

  Value Sum(const Affine& sum) {
    Value total = Constant(sum.constant);
    for (const auto [reg, factor] : sum.terms) total = AddScaled(total, Of(reg), factor);
    return total;
  }

  /// After a failure: the two parts of the box in which it might not happen, if there are any.
  const std::vector<Box>& Parts() const { return parts_; }

 private:
  Value Constant(std::int64_t value) const { return Piece{box_, value}; }

  Interval RangeOf(const Piece& value) const {
    Interval range = Interval::Of(value.first);
    for (int axis = 0; axis < 3; ++axis)
      (value.slopes[axis] < 0 ? range.low : range.high) += value.slopes[axis] * (box_.Length(axis) - 1);
    return range;
  }

  Value AddScaled(Value sum, const Value& addend, std::int64_t factor) const {
    const auto fits = [this](const Piece& value, double scale) {
      const auto [low, high] = RangeOf(value);
      return (std::abs(static_cast<double>(low)) + std::abs(static_cast<double>(high))) * std::abs(scale) <
             kLargest;
    };
    if (!sum || !addend || !fits(*sum, 1) || !fits(*addend, static_cast<double>(factor))) return std::nullopt;
    sum->first += addend->first * factor;
    for (int axis = 0; axis < 3; ++axis) sum->slopes[axis] += addend->slopes[axis] * factor;
    return sum;
  }

  /// The result of a monotonic function, if that is one for the whole box.
  std::optional<std::int64_t> Decide(const Value& value,
                                     const std::function<std::int64_t(std::int64_t)>& step) {
    if (!value) return std::nullopt;
    const auto [low, high] = RangeOf(*value);
    if (step(low) == step(high)) return step(low);
    if (!parts_.empty() || std::ranges::count(value->slopes, 0) != 2) return std::nullopt;
    const auto axis = std::ranges::find_if(value->slopes, std::identity{}) - value->slopes.begin();
    std::int64_t same = 0;
    std::int64_t other = box_.end[axis] - box_.begin[axis] - 1;
    while (other - same > 1) {
      const std::int64_t middle = std::midpoint(same, other);
      (step(value->first + middle * value->slopes[axis]) == step(value->first) ? same : other) = middle;
    }
    parts_ = {box_, box_};
    parts_[0].end[axis] = parts_[1].begin[axis] = box_.begin[axis] + other;
    return std::nullopt;
  }

  std::optional<std::int64_t> IsBelow(const Value& left, const Value& right) {
    return Decide(AddScaled(left, right, -1), [](std::int64_t difference) { return difference < 0; });
  }

  std::optional<std::int64_t> IsBelowUnsigned(const Value& left, const Value& right) {
    const auto left_is_huge = IsBelow(left, Constant(0));
    const auto right_is_huge = IsBelow(right, Constant(0));
    if (!left_is_huge || !right_is_huge) return std::nullopt;
    return left_is_huge == right_is_huge ? IsBelow(left, right) : right_is_huge;
  }

  static Value Choose(std::optional<std::int64_t> condition, const Value& yes, const Value& no) {
    if (!condition) return std::nullopt;
    return *condition != 0 ? yes : no;
  }

  Value Position(std::int64_t axis) const {
    Piece position{box_, box_.begin[axis]};
    position.slopes[axis] = box_.Length(static_cast<int>(axis)) > 1 ? 1 : 0;
    return position;
  }

  /// `divisor` is positive. A mask rounds down, where a signed division rounds towards zero.
  Value Divide(Op op, const Value& dividend, std::int64_t divisor) {
    if ((op == Op::kUDiv || op == Op::kURem) && IsBelow(dividend, Constant(0)) != 0) return std::nullopt;
    const auto quotient = Decide(
        dividend, [=](std::int64_t value) { return (op == Op::kAnd ? value & -divisor : value) / divisor; });
    if (!quotient) return std::nullopt;
    return op == Op::kSDiv || op == Op::kUDiv ? Constant(*quotient)
                                              : AddScaled(dividend, Constant(*quotient), -divisor);
  }

  Value Compute(const Instruction& instruction) {
    const Triple& lengths = sums_.question.shapes.at(kDomain).lengths;
    const Value zero = Constant(0);
    const Value one = Constant(1);
    const Op op = instruction.op;
    if (op == Op::kPosition) return Position(instruction.a);
    if (op == Op::kIndex)
      return AddScaled(Position(0), AddScaled(Position(1), Position(2), lengths[1]), lengths[0]);
    if (op == Op::kConst) {
      const Type type = sums_.main.kernel.TypeOf(instruction.Result());
      return Constant(type == Type::kBool ? instruction.a : SignExtend(instruction.a, type));
    }
    if (instruction.operands.empty() || Info(op).effect != Effect::kPure) return std::nullopt;
    const Value left = Of(instruction.operands.front());
    if (op == Op::kSelect) return left ? Of(instruction.operands[left->first != 0 ? 1 : 2]) : left;
    const Value right = Of(instruction.operands.back());
    if (!left || !right) return std::nullopt;
    const bool by_constant = right->slopes == Triple{};
    const std::int64_t constant = right->first;
    if (by_constant && left->slopes == Triple{} && Info(op).a == Immediate::kNone) return Fold(instruction);
    switch (op) {
      case Op::kAdd: return AddScaled(left, right, 1);
      case Op::kSub: return AddScaled(left, right, -1);
      case Op::kMul:
        if (left->slopes == Triple{}) return AddScaled(zero, right, left->first);
        return by_constant ? AddScaled(zero, left, constant) : std::nullopt;
      case Op::kShl:
        return by_constant && constant >= 0 && constant < 31 ? AddScaled(zero, left, 1 << constant)
                                                             : std::nullopt;
      case Op::kSDiv:
      case Op::kUDiv:
      case Op::kSRem:
      case Op::kURem: return by_constant && constant > 0 ? Divide(op, left, constant) : std::nullopt;
      case Op::kAnd:
        return by_constant && constant > 0 && constant < INT64_MAX &&
                       std::has_single_bit(static_cast<Bits>(constant + 1))
                   ? Divide(op, left, constant + 1)
                   : std::nullopt;
      case Op::kTrunc:
      case Op::kSExt: return left;
      case Op::kZExt: return Choose(IsBelow(left, zero), std::nullopt, left);
      case Op::kSMin: return Choose(IsBelow(right, left), right, left);
      case Op::kSMax: return Choose(IsBelow(left, right), right, left);
      case Op::kUMin: return Choose(IsBelowUnsigned(right, left), right, left);
      case Op::kUMax: return Choose(IsBelowUnsigned(left, right), right, left);
      case Op::kSLt: return Choose(IsBelow(left, right), one, zero);
      case Op::kSLe: return Choose(IsBelow(right, left), zero, one);
      case Op::kULt: return Choose(IsBelowUnsigned(left, right), one, zero);
      case Op::kULe: return Choose(IsBelowUnsigned(right, left), zero, one);
      case Op::kEq:
      case Op::kNe:
        return Choose(
            Decide(AddScaled(left, right, -1),
                   [](std::int64_t difference) { return std::clamp<std::int64_t>(difference, -1, 1); }),
            op == Op::kNe ? one : zero, op == Op::kNe ? zero : one);
      default: return std::nullopt;
    }
  }

  /// All its operands are constant in the box.
  Value Fold(const Instruction& instruction) {
    const Kernel& kernel = sums_.main.kernel;
    std::vector<Bits> operands;
    for (const Reg reg : instruction.operands)
      operands.push_back(Truncate(Of(reg).value_or(Piece{}).first, kernel.TypeOf(reg)));
    const std::optional<Bits> bits = Evaluate(kernel, instruction, operands);
    const Type type = kernel.TypeOf(instruction.Result());
    if (!bits) return std::nullopt;
    return Constant(type == Type::kBool ? static_cast<std::int64_t>(*bits) : SignExtend(*bits, type));
  }

  Value Of(Reg reg) {
    if (const auto known = values_.find(reg); known != values_.end()) return known->second;
    const Type type = sums_.main.kernel.TypeOf(reg);
    const auto definition = sums_.definitions.find(reg);
    const Value value =
        definition == sums_.definitions.end() || IsFloat(type) ? std::nullopt : Compute(definition->second);
    // What wraps around is not affine.
    return values_[reg] = value && RangeOf(*value).Within(Interval::Full(type)) ? value : std::nullopt;
  }

  const Sums& sums_;
  const Box box_;
  std::map<Reg, Value> values_;
  std::vector<Box> parts_;
};

}  // namespace

std::vector<Piece> CutIntoPieces(const Sums& sums, const Affine& sum, const Box& box) {
  std::vector<Piece> pieces;
  for (std::vector pending{box}; !pending.empty();) {
    Evaluator evaluator(sums, pending.back());
    pending.pop_back();
    if (const Value value = evaluator.Sum(sum)) {
      pieces.push_back(*value);
      continue;
    }
    pending.insert(pending.end(), evaluator.Parts().rbegin(), evaluator.Parts().rend());
    if (evaluator.Parts().empty() || pieces.size() + pending.size() > kMostPieces) return {};
  }
  return pieces;
}

}  // namespace pbricks::ir::derivatives
