#include "codegen/spirv/halves.hpp"

#include <bit>

namespace pbricks::codegen::spirv {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

constexpr std::int64_t kHalfSign = 0x8000;
constexpr std::int64_t kHalfInfinity = 0x7c00;
constexpr std::int64_t kHalfNan = 0x7e00;
constexpr std::int64_t kHalfLeastNormal = 0x400;
constexpr std::int64_t kFloatMagnitude = 0x7fffffff;
constexpr std::int64_t kFloatInfinity = 0x7f800000;
/// How many more bits of fraction a float has, and the difference of the exponents' biases.
constexpr int kExtraBits = 13;
constexpr std::int64_t kRebias = std::int64_t{127 - 15} << 23;

class Halves {
 public:
  Halves(ir::Builder& builder, bool can_convert) : builder_(builder), can_convert_(can_convert) {}

  Reg Compute(const ir::Instruction& instruction) {
    const Type type = builder_.TypeOf(instruction.Result());
    ir::Regs operands = instruction.operands;
    for (Reg& operand : operands) {
      if (builder_.TypeOf(operand) == Type::kF16) operand = Widen(operand);
    }
    if (instruction.op == Op::kFloatToFloat) {
      if (type == Type::kF32) return operands[0];
      if (type == Type::kF16) return Narrow(OddFloat(operands[0]));
    }
    if (instruction.op == Op::kFma)
      return Narrow(OddSum(builder_.Binary(Op::kFMul, operands[0], operands[1]), operands[2]));
    // A float has over twice the digits of a half, so the other operations may round twice.
    const Reg result = builder_.Emit(instruction.op, type == Type::kF16 ? Type::kF32 : type, operands);
    return type == Type::kF16 ? Narrow(result) : result;
  }

 private:
  Reg Cast(Type type, Reg value) { return builder_.Emit(Op::kBitcast, type, {value}); }
  Reg Float(float value) { return builder_.Const(Type::kF32, std::bit_cast<std::uint32_t>(value)); }
  Reg Abs(Reg value) { return builder_.Emit(Op::kFAbs, builder_.TypeOf(value), {value}); }
  Reg Below(Reg value, std::int64_t limit) { return builder_.With(Op::kULt, value, limit); }

  Reg Widen(Reg half) {
    if (can_convert_) return builder_.Emit(Op::kFloatToFloat, Type::kF32, {half});
    const Reg bits = builder_.Resize(Cast(Type::kI16, half), Type::kI32, false);
    const Reg sign = builder_.With(Op::kShl, builder_.With(Op::kAnd, bits, kHalfSign), 16);
    const Reg magnitude = builder_.With(Op::kAnd, bits, kHalfSign - 1);
    const Reg shifted = builder_.With(Op::kShl, magnitude, kExtraBits);
    const Reg normal = builder_.With(Op::kAdd, shifted, kRebias);
    const Reg special = builder_.With(Op::kOr, shifted, kFloatInfinity);
    const Reg steps = builder_.Emit(Op::kUnsignedToFloat, Type::kF32, {magnitude});
    const Reg subnormal = Cast(Type::kI32, builder_.Binary(Op::kFMul, steps, Float(0x1p-24F)));
    const Reg finite = builder_.Select(Below(magnitude, kHalfLeastNormal), subnormal, normal);
    const Reg result = builder_.Select(Below(magnitude, kHalfInfinity), finite, special);
    return Cast(Type::kF32, builder_.Binary(Op::kOr, result, sign));
  }

  Reg Narrow(Reg value) {
    if (can_convert_) return builder_.Emit(Op::kFloatToFloat, Type::kF16, {value});
    const Reg bits = Cast(Type::kI32, value);
    const Reg sign = builder_.With(Op::kAnd, builder_.With(Op::kLShr, bits, 16), kHalfSign);
    const Reg magnitude = builder_.With(Op::kAnd, bits, kFloatMagnitude);
    const Reg is_odd = builder_.With(Op::kAnd, builder_.With(Op::kLShr, magnitude, kExtraBits), 1);
    const Reg biased =
        builder_.With(Op::kAdd, builder_.Add(magnitude, is_odd), (1 << (kExtraBits - 1)) - 1 - kRebias);
    const Reg normal = builder_.With(Op::kUMin, builder_.With(Op::kLShr, biased, kExtraBits), kHalfInfinity);
    // Next to 0.5, floats are spaced like subnormal halves, so the addition does the rounding.
    const Reg anchor = Float(0.5F);
    const Reg sum = Cast(Type::kI32, builder_.Binary(Op::kFAdd, Cast(Type::kF32, magnitude), anchor));
    const Reg subnormal = builder_.Sub(sum, Cast(Type::kI32, anchor));
    const Reg number =
        builder_.Select(Below(magnitude, kRebias + (kHalfLeastNormal << kExtraBits)), subnormal, normal);
    const Reg nan = builder_.I32(kHalfNan);
    const Reg result = builder_.Select(Below(magnitude, kFloatInfinity + 1), number, nan);
    return Cast(Type::kF16, builder_.Resize(builder_.Binary(Op::kOr, result, sign), Type::kI16, false));
  }

  /// Turns a float rounded to nearest into one rounded to odd, which can safely be rounded again.
  Reg ToOdd(Reg nearest, Reg is_inexact, Reg is_too_large) {
    const Reg one = builder_.I32(1);
    const Reg zero = builder_.I32(0);
    const Reg excess = builder_.Select(is_too_large, one, zero);
    const Reg sticky = builder_.Select(is_inexact, one, zero);
    return Cast(Type::kF32,
                builder_.Binary(Op::kOr, builder_.Sub(Cast(Type::kI32, nearest), excess), sticky));
  }

  Reg OddFloat(Reg value) {
    if (builder_.TypeOf(value) == Type::kF32) return value;
    const Reg nearest = builder_.Emit(Op::kFloatToFloat, Type::kF32, {value});
    const Reg rounded = Abs(builder_.Emit(Op::kFloatToFloat, Type::kF64, {nearest}));
    const Reg exact = Abs(value);
    const Reg is_inexact = builder_.Binary(Op::kFNe, exact, rounded);
    return ToOdd(nearest, is_inexact, builder_.Binary(Op::kFLt, exact, rounded));
  }

  /// Knuth's two-sum gives the error of the addition.
  Reg OddSum(Reg left, Reg right) {
    const auto minus = [&](Reg a, Reg b) { return builder_.Binary(Op::kFSub, a, b); };
    const Reg sum = builder_.Binary(Op::kFAdd, left, right);
    const Reg right_part = minus(sum, left);
    const Reg left_error = minus(left, minus(sum, right_part));
    const Reg error = builder_.Binary(Op::kFAdd, left_error, minus(right, right_part));
    const Reg zero = Float(0);
    const Reg is_inexact = builder_.Binary(Op::kFLt, zero, Abs(error));
    return ToOdd(sum, is_inexact, builder_.Binary(Op::kFLt, builder_.Binary(Op::kFMul, error, sum), zero));
  }

  ir::Builder& builder_;
  bool can_convert_;
};

}  // namespace

Reg ThroughFloats(ir::Builder& builder, const ir::Instruction& instruction, bool can_convert) {
  return Halves(builder, can_convert).Compute(instruction);
}

}  // namespace pbricks::codegen::spirv
