// Ranges know each register by itself, so they miss what two parts of an index have in common. Written as
// sums, and with 0 <= x < 100:
//
//   (100 * y + x) / 100  =>  y          (100 * y + x) % 100  =>  x          (x + k) - x  =>  k
#include "ir/passes/sum_folding.hpp"

#include <algorithm>

namespace pbricks::ir {
namespace {

constexpr int kDeepestSum = 6;

/// The values of `reg` where `user` is computed from it. Inside its loop a counter is below the limit.
Interval ValuesIn(Reg user, Reg reg, const Definitions& definitions, const Ranges& ranges,
                  int depth = kDeepestSum) {
  Interval values = ranges.values[reg];
  for (int side = 0; side < 2 && depth > 0 && Info(definitions[user].op).effect == Effect::kPure; ++side) {
    const Reg operand = definitions[user].operands[side];
    if (operand == kNoReg) break;
    values = values.Meet(operand == reg ? ranges.operands[user][side]
                                        : ValuesIn(operand, reg, definitions, ranges, depth - 1));
  }
  return values;
}

/// Nothing if the sum might overflow.
std::optional<Interval> BoundsOf(const Affine& sum, const Bounds& bounds) {
  Interval total = Interval::Of(sum.constant);
  for (const Affine::Term& term : sum.terms) {
    const Interval value = bounds(term.reg), factor = Interval::Of(term.factor);
    if (value.Empty() || MayWrap(Op::kMul, Type::kI64, value, factor)) return std::nullopt;
    const Interval product = Bound(Op::kMul, Type::kI64, Type::kI64, value, factor, true);
    if (MayWrap(Op::kAdd, Type::kI64, total, product)) return std::nullopt;
    total = Bound(Op::kAdd, Type::kI64, Type::kI64, total, product, true);
  }
  return total;
}

std::optional<Affine> Divide(const Division& division, const Bounds& bounds) {
  Affine quotient, remainder{{}, division.dividend.constant};
  for (const Affine::Term& term : division.dividend.terms) {
    term.factor % division.divisor == 0 ? quotient.terms.push_back({term.reg, term.factor / division.divisor})
                                        : remainder.terms.push_back(term);
  }
  const std::optional<Interval> rest = BoundsOf(remainder, bounds);
  if (quotient.terms.empty() || !rest || !BoundsOf(division.dividend, bounds)) return std::nullopt;
  const auto period = [&](std::int64_t value) {
    return value / division.divisor - (value % division.divisor < 0 ? 1 : 0);
  };
  quotient.constant = period(rest->low);
  if (quotient.constant != period(rest->high)) return std::nullopt;
  remainder.constant = static_cast<std::int64_t>(static_cast<Bits>(remainder.constant) -
                                                 static_cast<Bits>(quotient.constant) * division.divisor);
  return division.is_remainder ? remainder : quotient;
}

/// The sum of an addition or subtraction in which some term of an operand drops out.
std::optional<Affine> Cancel(Reg result, AffineForms& forms) {
  const Definition self = forms.GetDefinitions()[result];
  if (self.op != Op::kAdd && self.op != Op::kSub) return std::nullopt;
  Affine sum = forms.Of(result);
  const auto stays = [&](Reg reg) { return std::ranges::count(sum.terms, reg, &Affine::Term::reg) > 0; };
  if (stays(result) || std::ranges::all_of(forms.Of(self.operands[0]).terms, stays, &Affine::Term::reg))
    return std::nullopt;
  return sum;
}

/// The outcome of a comparison of two addresses that lie a constant apart, as the ends of a memmove may.
std::optional<bool> Compare(const Kernel& kernel, const Instruction& test, const Definitions& definitions) {
  if (test.op != Op::kSLt || kernel.TypeOf(test.operands[0]) != Type::kI64) return std::nullopt;
  const auto split = [&](Reg reg) {
    const Definition sum = definitions[reg];
    const auto addend =
        sum.op == Op::kAdd && sum.no_signed_wrap ? definitions.Constant(sum.operands[1]) : std::nullopt;
    return std::pair(addend ? sum.operands[0] : reg, addend.value_or(0));
  };
  const auto left = split(test.operands[0]), right = split(test.operands[1]);
  return left.first == right.first ? std::optional(left.second < right.second) : std::nullopt;
}

}  // namespace

std::optional<Division> AsDivision(const Kernel& kernel, const Instruction& instruction, AffineForms& forms,
                                   const Ranges& ranges) {
  const Op op = instruction.op;
  const bool shifts = op == Op::kLShr || op == Op::kAShr;
  if (!MayDivide(instruction) || !IsInteger(kernel.TypeOf(instruction.Result()))) return std::nullopt;
  const Definition self = forms.GetDefinitions()[instruction.Result()];
  const std::int64_t constant = forms.GetDefinitions().Constant(self.operands[1]).value_or(0);
  const std::int64_t most = shifts ? BitWidth(kernel.TypeOf(instruction.Result())) - 2 : INT32_MAX;
  if (constant <= 0 || constant > most || ranges.operands[instruction.Result()][0].low < 0)
    return std::nullopt;
  const std::int64_t divisor = shifts ? std::int64_t{1} << constant : constant + (op == Op::kAnd ? 1 : 0);
  if (divisor == 1 || (op == Op::kAnd && (divisor & constant) != 0)) return std::nullopt;
  return Division{forms.Of(self.operands[0]), divisor, op == Op::kAnd || op == Op::kURem || op == Op::kSRem};
}

bool FoldBySums(Kernel& kernel, const Facts& facts, const Box& box) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  AffineForms forms(kernel, &ranges);
  bool changed = false;
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    if (Info(instruction.op).effect != Effect::kPure) return false;
    if (const std::optional<bool> outcome = Compare(kernel, instruction, forms.GetDefinitions())) {
      builder.Append(instruction);
      replacement = builder.Bool(*outcome);
      return changed = true;
    }
    const std::optional<Division> division = AsDivision(kernel, instruction, forms, ranges);
    const auto bounds = [&](Reg reg) {
      return ValuesIn(instruction.Result(), reg, forms.GetDefinitions(), ranges);
    };
    const std::optional<Affine> sum =
        division ? Divide(*division, bounds) : Cancel(instruction.Result(), forms);
    if (!sum) return false;
    // The original stays for now, since a later sum may name it.
    builder.Append(instruction);
    replacement = builder.Resize(Materialize(builder, *sum), kernel.TypeOf(instruction.Result()), true);
    return changed = true;
  });
  return changed;
}

}  // namespace pbricks::ir
