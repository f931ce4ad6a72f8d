#include "ir/passes/range_folding.hpp"

#include "ir/analysis/ranges.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

bool IsPureInteger(const Kernel& kernel, const Instruction& instruction) {
  return Info(instruction.op).effect == Effect::kPure && instruction.op != Op::kConst &&
         !IsFloat(kernel.TypeOf(instruction.Result()));
}

/// Changes that keep the instruction's place and operands.
void Strengthen(const Kernel& kernel, const Ranges& ranges, Instruction& instruction) {
  const auto [left, right] = ranges.operands[instruction.Result()];
  const bool natural = left.low >= 0 && right.low >= 0;
  switch (instruction.op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kShl:
      instruction.no_signed_wrap |=
          !MayWrap(instruction.op, kernel.TypeOf(instruction.Result()), left, right);
      break;
    case Op::kSDiv: instruction.op = natural ? Op::kUDiv : Op::kSDiv; break;
    case Op::kSRem: instruction.op = natural ? Op::kURem : Op::kSRem; break;
    case Op::kZExt:
      // Index arithmetic distributes over a sign extension only.
      if (left.low >= 0 && BitWidth(kernel.TypeOf(instruction.operands[0])) >= 32) instruction.op = Op::kSExt;
      break;
    default: break;
  }
}

/// For a remainder, or a mask of low bits, whose operand stays within one period: where that starts.
std::optional<std::int64_t> PeriodStart(const Ranges& ranges, const Instruction& instruction) {
  const auto [left, right] = ranges.operands[instruction.Result()];
  if (left.low < 0 || !right.Single() || right.low <= 0 || right.low == INT64_MAX) return std::nullopt;
  const bool masks = instruction.op == Op::kAnd && (right.low & (right.low + 1)) == 0;
  if (!masks && instruction.op != Op::kURem) return std::nullopt;
  const std::int64_t period = masks ? right.low + 1 : right.low;
  return left.low / period == left.high / period ? std::optional(left.low / period * period) : std::nullopt;
}

Reg AddWithoutWrapping(Builder& builder, Reg value, std::int64_t addend) {
  const Type type = builder.TypeOf(value);
  const Reg constant = builder.Const(type, addend), sum = builder.GetKernel().NewRegister(type);
  builder.Append(
      Instruction{.op = Op::kAdd, .no_signed_wrap = true, .results = {sum}, .operands = {value, constant}});
  return sum;
}

/// An existing register with the instruction's value, or kNoReg.
Reg Decided(const Kernel& kernel, const Ranges& ranges, const Definitions& definitions,
            const Instruction& instruction) {
  const auto [left, right] = ranges.operands[instruction.Result()];
  const Definition self = definitions[instruction.Result()];
  const Op op = instruction.op;
  const bool natural = left.low >= 0 && right.low >= 0;
  if (op == Op::kSMin || op == Op::kSMax || (natural && (op == Op::kUMin || op == Op::kUMax))) {
    const bool lowest = op == Op::kSMin || op == Op::kUMin;
    if (left.high <= right.low) return instruction.operands[lowest ? 0 : 1];
    if (right.high <= left.low) return instruction.operands[lowest ? 1 : 0];
  }
  if (op == Op::kURem && natural && left.high < right.low) return instruction.operands[0];
  const Reg narrow = self.operands[0];
  if (op == Op::kSExt && definitions[narrow].op == Op::kTrunc) {
    const Reg wide = definitions[narrow].operands[0];
    const bool fits = ranges.operands[narrow][0].Within(Interval::Full(kernel.TypeOf(narrow)));
    if (fits && kernel.TypeOf(wide) == kernel.TypeOf(instruction.Result())) return wide;
  }
  return kNoReg;
}

/// Brings the constants that are added to a position next to each other, where Simplify joins them. Then the
/// elements of a tile name a clamped neighbour alike, however it was written ("loop-conv7x7"):
///
///   trunc(position + 1)  =>  trunc(position) + 1          max(x, 3) - 3  =>  max(x - 3, 0)
Reg Regrouped(Builder& builder, const Ranges& ranges, const Definitions& definitions, Reg reg) {
  const Type type = builder.TypeOf(reg);
  const Definition outer = definitions[reg], inner = definitions[outer.operands[0]];
  const auto inner_constant = definitions.Constant(inner.operands[1]);
  if (!inner_constant) return kNoReg;
  const auto [operand, constant] = ranges.operands[outer.operands[0]];
  if (outer.op == Op::kTrunc && inner.op == Op::kAdd && definitions[inner.operands[0]].op == Op::kPosition) {
    const Interval full = Interval::Full(type);
    if (!operand.Within(full) || !constant.Within(full) || MayWrap(Op::kAdd, type, operand, constant))
      return kNoReg;
    return AddWithoutWrapping(builder, builder.Emit(Op::kTrunc, type, {inner.operands[0]}), *inner_constant);
  }
  const auto addend = definitions.Constant(outer.operands[1]);
  if (outer.op != Op::kAdd || !addend || (inner.op != Op::kSMax && inner.op != Op::kSMin)) return kNoReg;
  const Interval step{*addend, *addend};
  if (MayWrap(Op::kAdd, type, operand, step) ||
      MayWrap(Op::kAdd, type, {*inner_constant, *inner_constant}, step))
    return kNoReg;
  return builder.With(inner.op, AddWithoutWrapping(builder, inner.operands[0], *addend),
                      *inner_constant + *addend);
}

}  // namespace

void FoldByRanges(Kernel& kernel, const Facts& facts, const Box& box) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  Walk(kernel.body, [&](Instruction& instruction) {
    if (IsPureInteger(kernel, instruction)) Strengthen(kernel, ranges, instruction);
  });
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    if (!IsPureInteger(kernel, instruction)) return false;
    // The original stays for now, since Decided may name it.
    builder.Append(instruction);
    const Interval value = ranges.values[instruction.Result()];
    const Type type = kernel.TypeOf(instruction.Result());
    if (value.Single()) {
      replacement = builder.Const(type, value.low);
    } else if (const auto start = IsInteger(type) ? PeriodStart(ranges, instruction) : std::nullopt) {
      replacement = AddWithoutWrapping(builder, instruction.operands[0], -*start);
    } else {
      replacement = Decided(kernel, ranges, definitions, instruction);
      if (replacement == kNoReg) replacement = Regrouped(builder, ranges, definitions, instruction.Result());
    }
    return true;
  });
  Simplify(kernel);
}

}  // namespace pbricks::ir
