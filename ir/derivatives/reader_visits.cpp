// A slot loops over the free variables, takes their share off its index, and reads the digits from what is
// left. Where each variable stays within one axis of the slots, every axis has such an equation of its own.
// That needs no division for the usual factors of 1, and so keeps the readers of consecutive slots
// consecutive in the eyes of the schedules.
#include "ir/derivatives/reader_visits.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/derivatives/partial_sums.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// For each axis, the slot's position is its base plus the multiples of the variables that lie on it.
struct Equations {
  Triple bases{};
  Variables axes{};
  Variables factors{};
};

std::optional<Equations> ByAxis(const Pattern& pattern, const Extents& slots) {
  if (!pattern.uniform.empty() || pattern.base < 0) return std::nullopt;
  const Triple strides{1, slots.lengths[0], slots.lengths[0] * slots.lengths[1]};
  const int top = slots.rank - 1;
  Equations equations;
  std::array<Interval, 3> reach;
  for (int axis = 0; axis <= top; ++axis) {
    const std::int64_t rest = pattern.base / strides[axis];
    reach[axis] = Interval::Of(equations.bases[axis] = axis == top ? rest : rest % slots.lengths[axis]);
  }
  for (int variable = 0; variable <= kTrip; ++variable) {
    int axis = top;
    while (pattern.factors[variable] % strides[axis] != 0) --axis;
    equations.axes[variable] = axis;
    const std::int64_t factor = equations.factors[variable] = pattern.factors[variable] / strides[axis];
    if (axis == top) continue;
    (factor < 0 ? reach[axis].low : reach[axis].high) += factor * (pattern.lengths[variable] - 1);
    if (!reach[axis].Within({0, slots.lengths[axis] - 1})) return std::nullopt;
  }
  return equations;
}

class Visitor {
 public:
  using Visit = std::function<void(const Reader&)>;

  Visitor(Builder& builder, const Pattern& pattern, Reg most_trips)
      : b_(builder), pattern_(pattern), most_trips_(most_trips), solution_(Solve(pattern)) {}

  void Run(const Sums& sums, const Extents& slots, const Assignment& slot, bool is_split,
           const Visit& visit) {
    const std::optional<Equations> by_axis = ByAxis(pattern_, slots);
    equations_ = by_axis.value_or(Equations{.bases = {pattern_.base}, .factors = pattern_.factors});
    Shift rest{};
    for (int axis = 0; axis < 3; ++axis) {
      const Reg own = by_axis ? slot.position[axis] : axis == 0 ? slot.index : b_.I64(0);
      rest[axis] = b_.With(Op::kAdd, own, -equations_.bases[axis]);
    }
    for (const auto [reg, factor] : pattern_.uniform) {
      const Reg value = b_.Resize(sums.RepeatUniform(b_, reg), Type::kI64, true);
      rest[0] = b_.Sub(rest[0], b_.With(Op::kMul, value, factor));
    }
    // The variables that do not move the index loop inside the test.
    std::vector<int> outer;
    std::vector<int> inner;
    for (const int variable : solution_.free) {
      if (pattern_.factors[variable] != 0) {
        outer.push_back(variable);
      } else if (!is_split || variable == kTrip) {
        inner.push_back(variable);
      }
    }
    const auto visit_one = [&] {
      const auto value = [this](int variable) {
        return b_.With(Op::kAdd, at_[variable], pattern_.firsts[variable]);
      };
      visit({{value(0), value(1), value(2)}, value(kTrip)});
    };
    const auto visit_share = [&] {
      const Triple lengths = SharingLengths(pattern_);
      VisitShare(b_, slot.share, lengths, [&](const Shift& shared) {
        for (int axis = 0; axis < 3; ++axis) at_[axis] = lengths[axis] > 1 ? shared[axis] : at_[axis];
        visit_one();
      });
    };
    at_.fill(b_.I64(0));
    Along(outer, [&] {
      b_.When(FindDigits(rest), [&] { Along(inner, [&] { is_split ? visit_share() : visit_one(); }); });
    });
  }

 private:
  void Along(std::span<const int> variables, const std::function<void()>& body) {
    if (variables.empty()) return body();
    const Reg begin = b_.I64(0);
    const std::int64_t length = pattern_.lengths[variables[0]];
    const Reg end = variables[0] == kTrip
                        ? b_.With(Op::kSMin, most_trips_, length == kUnbounded ? INT64_MAX : length)
                        : b_.I64(length);
    b_.For(begin, end, b_.I64(1), [&](Reg value) {
      at_[variables[0]] = value;
      Along(variables.subspan(1), body);
    });
  }

  /// Gives whether they are all in range.
  Reg FindDigits(Shift rest) {
    const auto& [bases, axes, factors] = equations_;
    for (const int variable : solution_.free)
      rest[axes[variable]] =
          b_.Sub(rest[axes[variable]], b_.With(Op::kMul, at_[variable], factors[variable]));
    for (const int digit : solution_.digits) {
      if (factors[digit] < 0)
        rest[axes[digit]] =
            b_.With(Op::kAdd, rest[axes[digit]], -factors[digit] * (pattern_.lengths[digit] - 1));
    }
    Reg fits = b_.Bool(true);
    for (const Reg part : rest) fits = b_.And(fits, b_.Binary(Op::kSLe, b_.I64(0), part));
    for (const int digit : solution_.digits) {
      const std::int64_t factor = std::abs(factors[digit]);
      const std::int64_t length = pattern_.lengths[digit];
      Reg& part = rest[axes[digit]];
      at_[digit] = b_.With(Op::kUDiv, part, factor);
      part = factor == 1 ? b_.I64(0) : b_.With(Op::kURem, part, factor);
      if (length != kUnbounded) fits = b_.And(fits, b_.With(Op::kSLt, at_[digit], length));
      if (factors[digit] < 0) at_[digit] = b_.Sub(b_.I64(length - 1), at_[digit]);
    }
    for (const Reg part : rest) fits = b_.And(fits, b_.With(Op::kEq, part, 0));
    return b_.And(fits, b_.Binary(Op::kSLt, at_[kTrip], most_trips_));
  }

  Builder& b_;
  const Pattern& pattern_;
  const Reg most_trips_;
  const Solution solution_;
  Equations equations_;
  std::array<Reg, 4> at_{};  ///< From each variable's first value.
};

}  // namespace

void VisitReaders(Builder& builder, const Sums& sums, const Extents& slots, const Pattern& pattern,
                  const std::optional<Split>& split, Reg most_trips,
                  const std::function<void(const Reader&)>& visit) {
  Assignment slot;
  if (split) {
    slot = FindAssignment(builder, slots, *split);
  } else {
    for (int axis = 0; axis < 3; ++axis)
      slot.position[axis] = builder.Emit(Op::kPosition, Type::kI64, {}, axis);
    slot.index = builder.Emit(Op::kIndex, Type::kI64);
  }
  Visitor(builder, pattern, most_trips).Run(sums, slots, slot, split.has_value(), visit);
}

Triple SharingLengths(const Pattern& pattern) {
  Triple lengths{};
  for (int axis = 0; axis < 3; ++axis) lengths[axis] = pattern.factors[axis] == 0 ? pattern.lengths[axis] : 1;
  return lengths;
}

Extents FoldLine(std::int64_t size, const Pattern& pattern) {
  // Shorter rows would leave lanes idle.
  constexpr std::int64_t kShortestRow = Facts::kShortRow + 1;
  Extents shape{{size, 1, 1}};
  std::int64_t stride = 1;
  const std::vector<int> digits = Solve(pattern).digits;
  for (auto digit = digits.rbegin(); digit != digits.rend() && shape.rank < 3; ++digit) {
    const std::int64_t factor = std::abs(pattern.factors[*digit]);
    if (digit == digits.rbegin() || factor < kShortestRow || factor % stride != 0 || size % factor != 0)
      continue;
    shape.lengths[shape.rank - 1] = factor / stride;
    shape.lengths[shape.rank++] = size / factor;
    stride = factor;
  }
  return shape;
}

}  // namespace pbricks::ir::derivatives
