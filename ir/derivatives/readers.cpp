// An offset is split into multiples of loop counters, multiples of what all elements have alike, and a rest,
// which must be affine in the position on each of a few boxes. Some of the variables then follow from a
// slot's index as the digits of a number do: those whose factor is above the span of all smaller ones.
#include "ir/derivatives/readers.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "ir/derivatives/pieces.hpp"

namespace pbricks::ir::derivatives {
namespace {

bool IsModerate(std::int64_t factor) { return Interval::Of(factor).Within({-kUnbounded, kUnbounded}); }

std::int64_t RoundDown(std::int64_t value, std::int64_t unit) {
  return value / unit - (value % unit < 0 ? 1 : 0);
}

Interval Wide(Op op, Interval left, Interval right) {
  return Bound(op, Type::kI64, Type::kI64, left, right, false);
}

bool AreDigits(const std::vector<int>& digits, const Pattern& pattern) {
  double span = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    const auto factor = static_cast<double>(std::abs(pattern.factors[*digit]));
    const bool is_open = pattern.lengths[*digit] == kUnbounded;
    if (factor <= span || (is_open && (pattern.factors[*digit] < 0 || *digit != digits.front())))
      return false;
    span += factor * static_cast<double>(pattern.lengths[*digit] - 1);
  }
  return true;
}

/// Takes the positions from a piece whose slopes are in bytes. False if they are not whole slots.
bool SetPositions(Pattern& pattern, const Piece& piece, std::int64_t size) {
  for (int axis = 0; axis < 3; ++axis) {
    if (piece.slopes[axis] % size != 0 || !IsModerate(piece.slopes[axis] / size)) return false;
    pattern.firsts[axis] = piece.box.begin[axis];
    pattern.lengths[axis] = piece.box.Length(axis);
    pattern.factors[axis] = piece.slopes[axis] / size;
  }
  return true;
}

}  // namespace

ReaderFinder::ReaderFinder(const Sums& sums, const Target& target)
    : sums_(sums),
      target_(target),
      size_(sums.main.kernel.parameters[target.parameter].element_size),
      forms_(sums.main.kernel, &sums.ranges),
      counters_(FindInductions(sums.main.kernel, sums.ranges)) {}

std::optional<ReaderFinder::Parts> ReaderFinder::Split(const Term& term) {
  Parts parts{.rest = term.offset};
  for (const auto [reg, factor] : term.offset.terms) {
    const auto found = counters_.find(reg);
    if (found == counters_.end() || !found->second.is_exact) continue;
    if (!term.bounds.contains(reg) || !IsModerate(factor)) return std::nullopt;
    const Induction& counter = found->second;
    const Interval moved = Wide(Op::kSub, term.bounds.at(reg), term.bounds.at(counter.first));
    const std::int64_t last =
        (counter.step > 0 ? moved.high : std::max(moved.low, -INT64_MAX)) / counter.step;
    parts.counted.push_back(
        {counter.loop, factor * counter.step, {0, std::clamp<std::int64_t>(last, 0, kUnbounded - 1)}});
    parts.rest = forms_.Substitute(parts.rest, reg, counter.first);
  }
  std::erase_if(parts.rest.terms, [&](const Affine::Term& one) {
    const bool is_uniform = sums_.IsUniform(one.reg) && one.factor % size_ == 0;
    if (is_uniform) parts.uniform.emplace_back(one.reg, one.factor / size_);
    return is_uniform;
  });
  return parts;
}

std::optional<Readers> ReaderFinder::Find(const Term& term) {
  const std::optional<Parts> parts = Split(term);
  if (!parts) return std::nullopt;
  Readers readers;
  Pattern pattern{.lengths = {1, 1, 1, parts->counted.empty() ? 1 : kUnbounded}, .uniform = parts->uniform};
  for (const auto& [loop, factor, range] : parts->counted) {
    if ((readers.loop >= 0 && readers.loop != loop) || factor % size_ != 0) return std::nullopt;
    readers.loop = loop;
    pattern.lengths[kTrip] = std::min(pattern.lengths[kTrip], range.high + 1);
    pattern.factors[kTrip] += factor / size_;
  }
  if (!IsModerate(pattern.factors[kTrip])) return std::nullopt;
  for (const Piece& piece : CutIntoPieces(sums_, parts->rest, term.box)) {
    pattern.base = RoundDown(piece.first, size_);
    const std::int64_t member = piece.first - pattern.base * size_;
    if (!SetPositions(pattern, piece, size_) || member + ByteWidth(term.type) > size_ ||
        (!readers.patterns.empty() && member != readers.member))
      return std::nullopt;
    readers.member = member;
    readers.patterns.push_back(pattern);
  }
  return readers.patterns.empty() ? std::nullopt : std::optional(readers);
}

// All that the position does not decide, in all terms, counts as one more variable.
bool ReaderFinder::IsOneToOne() {
  const Box domain{.end = sums_.question.shapes.at(kDomain).lengths};
  std::optional<Pattern> common;
  Interval slots;
  std::int64_t step = 0;
  std::int64_t last_base = 0;
  for (const Term& term : target_.terms) {
    std::optional<Parts> parts = Split(term);
    if (!parts) return false;
    std::erase_if(parts->rest.terms, [&](const Affine::Term& one) {
      if (CutIntoPieces(sums_, {{one}}, domain).size() == 1 || !term.bounds.contains(one.reg)) return false;
      parts->counted.push_back({-1, one.factor, term.bounds.at(one.reg)});
      return true;
    });
    const std::vector<Piece> pieces = CutIntoPieces(sums_, parts->rest, domain);
    Pattern pattern{.uniform = parts->uniform};
    if (pieces.size() != 1 || !SetPositions(pattern, pieces[0], size_) || (common && *common != pattern))
      return false;
    const std::int64_t base = RoundDown(pieces[0].first, size_);
    if (common) step = std::gcd(step, base - last_base);
    common = pattern;
    last_base = base;
    Interval bytes{pieces[0].first, pieces[0].first + ByteWidth(term.type) - 1};
    if (RoundDown(bytes.high, size_) != base) step = 1;
    for (const auto& [loop, factor, range] : parts->counted) {
      if (!IsModerate(factor)) return false;
      step = std::gcd(step, factor % size_ == 0 ? factor / size_ : 1);
      bytes = Wide(Op::kAdd, bytes, Wide(Op::kMul, range, Interval::Of(factor)));
    }
    slots = slots.Join({RoundDown(bytes.low, size_), RoundDown(bytes.high, size_)});
  }
  if (!common) return false;
  const Interval width = Wide(Op::kSub, Interval::Of(slots.high), Interval::Of(slots.low));
  common->factors[kTrip] = step;
  common->lengths[kTrip] = step == 0 ? 1 : std::min(width.high / step, kUnbounded - 1) + 1;
  return Solve(*common).free.empty();
}

// The digits that leave the fewest combinations.
Solution Solve(const Pattern& pattern) {
  std::optional<Solution> best;
  for (unsigned chosen = 0; chosen < 1U << pattern.factors.size(); ++chosen) {
    Solution solution;
    for (int variable = kTrip; variable >= 0; --variable) {
      const bool is_digit = (chosen >> variable & 1) != 0;
      if (pattern.lengths[variable] != 1) (is_digit ? solution.digits : solution.free).push_back(variable);
      if (!is_digit) solution.combinations *= pattern.LikelyLength(variable);
    }
    std::ranges::sort(solution.digits, std::greater{},
                      [&](int variable) { return std::abs(pattern.factors[variable]); });
    if (AreDigits(solution.digits, pattern) && (!best || solution.combinations < best->combinations))
      best = solution;
  }
  return best.value_or(Solution{});
}

}  // namespace pbricks::ir::derivatives
