// Most of these are identities that fit a line. The exception is 64-bit division, which no GPU has. NVIDIA's
// driver calls a routine for it, even for a constant divisor, and can mix up the results of two calls.
//
// A constant becomes a multiplication, by the method of Granlund and Montgomery. Any other divisor gets long
// division with digits of 18 bits. Each is estimated in floats, and made a little smaller than any rounding
// could make it too large, so the remainder never falls below zero.
#include "codegen/shader/basic_operations.hpp"

#include <bit>
#include <optional>

#include "codegen/shader/number.hpp"
#include "ir/definitions.hpp"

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

Number QuotientByConstant(Number a, std::uint64_t divisor) {
  if (divisor == 0 || std::has_single_bit(divisor)) return a >> std::countr_zero(divisor);
  const int bits = std::bit_width(divisor);
  using Wide = unsigned __int128;
  const auto factor = static_cast<std::int64_t>((((Wide{1} << bits) - divisor) << 64) / divisor + 1);
  const Number high = MultiplyHigh(a, a.Like(factor));
  return (((a - high) >> 1) + high) >> (bits - 1);
}

Number LongQuotient(Number a, Number b) {
  ir::Builder& builder = a.Builder();
  const auto real = [](Number x) { return x.Convert(Op::kUnsignedToFloat, Type::kF32); };
  const Number divisor = b.Apply(Op::kUMax, 1);
  const Number reciprocal = real(divisor).Like(1 - 0x1p-19).Apply(Op::kFDiv, real(divisor));
  const auto take_digit = [&](ir::Label loop, const ir::Regs& now) {
    const Number rest = a.With(now[0]);
    builder.When(rest.Apply(Op::kULt, divisor).Get(), [&] { builder.Break(loop, {now[1]}); });
    const Number digit =
        (real(rest) * reciprocal).Convert(Op::kFloatToUnsigned, Type::kI64).Apply(Op::kUMax, 1);
    builder.Continue(loop, {(rest - digit * divisor).Get(), (a.With(now[1]) + digit).Get()});
  };
  return a.With(builder.Loop({a.Get(), builder.I64(0)}, {Type::kI64}, take_digit)[0]);
}

/// Any of the four divisions, on 64 bits.
Number DivideWords(Op op, Number a, Number b, std::optional<std::int64_t> constant) {
  const bool is_signed = op == Op::kSDiv || op == Op::kSRem;
  const auto size = [&](Number x) { return is_signed ? Select(x < 0, -x, x) : x; };
  const auto bits = static_cast<std::uint64_t>(constant.value_or(0));
  Number quotient = constant ? QuotientByConstant(size(a), is_signed && *constant < 0 ? -bits : bits)
                             : LongQuotient(size(a), size(b));
  if (is_signed) quotient = Select((a ^ b) < 0, -quotient, quotient);
  return op == Op::kSDiv || op == Op::kUDiv ? quotient : a - quotient * b;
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

/// `constant` is the value of `b`, if it has one.
std::optional<Number> Replace(Op op, Type result, Number a, Number b, std::optional<std::int64_t> constant) {
  if (op == Op::kURem && constant == 2) return a & 1;  // NeedsDisguise knows this form.
  if (op >= Op::kSDiv && op <= Op::kURem && result == Type::kI64) return DivideWords(op, a, b, constant);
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
  const ir::Definitions definitions(kernel);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, ir::Reg& replacement) {
    if (Info(instruction.op).effect != ir::Effect::kPure || instruction.operands.empty()) return false;
    const Number a(builder, instruction.operands.front());
    const Number b(builder, instruction.operands.back());
    const std::optional<Number> value =
        Replace(instruction.op, kernel.TypeOf(instruction.Result()), a, b, definitions.Constant(b.Get()));
    if (value) replacement = value->Get();
    return value.has_value();
  });
}

}  // namespace pbricks::codegen::shader
