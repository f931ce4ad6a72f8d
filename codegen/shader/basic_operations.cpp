#include "codegen/shader/basic_operations.hpp"

#include <optional>

#include "codegen/shader/number.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Op;
using ir::Type;

Number MultiplyHigh(Number a, Number b) {
  const int width = BitWidth(a.Type());
  if (width < 64) {
    const Type wide = width == 32 ? Type::kI64 : Type::kI32;
    return (a.Resize(wide) * b.Resize(wide) >> width).Resize(a.Type());
  }
  const auto low = [](Number x) { return x & 0xffffffff; };
  const Number first = (a >> 32) * low(b) + (low(a) * low(b) >> 32);
  const Number second = low(a) * (b >> 32) + low(first);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

Number CountBits(Op op, Number x) {
  const int width = BitWidth(x.Type());
  const Number low = x.Resize(Type::kI32);
  if (width < 32) {
    if (op == Op::kLeadingZeros) return low.Apply(op) - (32 - width);
    return (op == Op::kTrailingZeros ? low | (1 << width) : low).Apply(op);
  }
  const Number high = (x >> 32).Resize(Type::kI32);
  if (op == Op::kPopCount) return low.Apply(op) + high.Apply(op);
  const auto [first, second] = op == Op::kLeadingZeros ? std::pair(high, low) : std::pair(low, high);
  return Select(first.Equals(0), second.Apply(op) + 32, first.Apply(op));
}

Number RoundAway(Number x) {
  const Number whole = x.Apply(Op::kRoundToZero);
  const Number step = WithSign(x.Like(1).Bits(), x);
  return Select((x - whole).Apply(Op::kFAbs) < 0.5, whole, whole + step);
}

std::optional<Number> Replace(Op op, Type result, Number a, Number b) {
  switch (op) {
    case Op::kUMulHigh: return MultiplyHigh(a, b);
    // Vulkan leaves the remainder of negative operands undefined.
    case Op::kSRem: return a - a.Apply(Op::kSDiv, b) * b;
    case Op::kPopCount:
    case Op::kLeadingZeros:
    case Op::kTrailingZeros:
      return result == Type::kI32 ? std::nullopt : std::optional(CountBits(op, a).Resize(result));
    case Op::kCopySign: return WithSign(Magnitude(a), b);
    case Op::kRoundAway: return RoundAway(a);
    default: return std::nullopt;
  }
}

}  // namespace

void ExpandBasicOperations(ir::Kernel& kernel) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, ir::Reg& replacement) {
    if (Info(instruction.op).effect != ir::Effect::kPure || instruction.operands.empty()) return false;
    const std::optional<Number> value =
        Replace(instruction.op, kernel.TypeOf(instruction.Result()), {builder, instruction.operands.front()},
                {builder, instruction.operands.back()});
    if (value) replacement = value->Get();
    return value.has_value();
  });
}

}  // namespace pbricks::codegen::shader
