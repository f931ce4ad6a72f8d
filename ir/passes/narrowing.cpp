#include "ir/passes/narrowing.hpp"

#include <set>

#include "ir/analysis/counters.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

constexpr Interval kSignedHalf{INT16_MIN, INT16_MAX};
constexpr Interval kUnsignedHalf{0, UINT16_MAX};

bool IsWorthNarrowing(Op op) {
  return Info(op).signature == "b:II" || op == Op::kSMin || op == Op::kSMax || op == Op::kUMin ||
         op == Op::kUMax || op == Op::kUDiv || op == Op::kURem;
}

/// True if the low half of the result follows from the low halves of the operands.
bool WorksOnHalves(Op op, Interval left, Interval right) {
  const bool fits_signed = left.Within(kSignedHalf) && right.Within(kSignedHalf);
  const bool fits_unsigned = left.Within(kUnsignedHalf) && right.Within(kUnsignedHalf);
  const bool short_shift = right.Single() && right.Within({0, 15});
  switch (op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor: return true;
    case Op::kShl: return short_shift;
    case Op::kLShr: return short_shift && fits_unsigned;
    case Op::kAShr: return short_shift && fits_signed;
    case Op::kSMin:
    case Op::kSMax:
    case Op::kSLt:
    case Op::kSLe: return fits_signed;
    case Op::kUDiv:
    case Op::kURem:
    case Op::kUMin:
    case Op::kUMax: return fits_unsigned;
    case Op::kEq:
    case Op::kNe:
    case Op::kULt:
    case Op::kULe: return fits_signed || fits_unsigned;
    default: return false;
  }
}

std::set<Reg> FindCountersTests(const Kernel& kernel) {
  const Definitions definitions(kernel);
  std::set<Reg> tests;
  Walk(kernel.body, [&](const Instruction& loop) {
    if (const std::optional<Counter> counter = FindCounter(loop, kernel, definitions)) {
      const Reg condition = loop.regions[0][counter->exit].operands[0];
      tests.insert(definitions[condition].op == Op::kXor ? definitions[condition].operands[0] : condition);
    }
  });
  return tests;
}

}  // namespace

void NarrowByRanges(Kernel& kernel, const Facts& facts, const Box& box, bool keeps_counters) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  const std::set<Reg> kept = keeps_counters ? FindCountersTests(kernel) : std::set<Reg>{};
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    const Op op = instruction.op;
    if (!IsWorthNarrowing(op) || kernel.TypeOf(instruction.operands[0]) != Type::kI64 ||
        kept.contains(instruction.Result()))
      return false;
    const Interval allowed =
        op == Op::kUDiv || op == Op::kURem ? Interval{0, INT32_MAX} : Interval::Full(Type::kI32);
    const auto [left, right] = ranges.operands[instruction.Result()];
    if (!left.Within(allowed) || !right.Within(allowed)) return false;
    const Reg narrow_left = builder.Resize(instruction.operands[0], Type::kI32, true);
    const Reg narrow_right = builder.Resize(instruction.operands[1], Type::kI32, true);
    replacement = builder.Resize(builder.Binary(op, narrow_left, narrow_right),
                                 kernel.TypeOf(instruction.Result()), true);
    return true;
  });
  Simplify(kernel);
}

void NarrowToHalves(Kernel& kernel, const Facts& facts, const Box& box) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  // Only arithmetic on widened values is narrowed, since elsewhere the conversions would cost more.
  std::vector<bool> widened;
  const auto mark = [&](Reg reg) {
    widened.resize(kernel.registers.size());
    widened[reg] = true;
  };
  const auto is_widened = [&](Reg reg) { return reg < widened.size() && widened[reg]; };
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    const Regs& operands = instruction.operands;
    if (Info(instruction.op).effect != Effect::kPure || operands.empty()) return false;
    const Reg result = instruction.Result();
    const Type type = kernel.TypeOf(operands[0]);
    const bool extends = instruction.op == Op::kZExt || instruction.op == Op::kSExt;
    if (extends && (type == Type::kI8 || type == Type::kI16)) mark(result);
    if (type != Type::kI32 || operands.size() != 2 || (!is_widened(operands[0]) && !is_widened(operands[1])))
      return false;
    const Interval value = ranges.values[result];
    const auto [left, right] = ranges.operands[result];
    if (!WorksOnHalves(instruction.op, left, right) ||
        (!value.Within(kSignedHalf) && !value.Within(kUnsignedHalf)))
      return false;
    const Reg half_left = builder.Resize(operands[0], Type::kI16, true);
    const Reg half = builder.Binary(instruction.op, half_left, builder.Resize(operands[1], Type::kI16, true));
    replacement = builder.Resize(half, kernel.TypeOf(result), value.low < 0);
    mark(replacement);
    return true;
  });
  Simplify(kernel);
}

}  // namespace pbricks::ir
