#include "ir/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

namespace pbricks::ir {
namespace {

using Operands = std::array<Bits, 3>;

constexpr Bits kHalfInfinity = 0x7c00;
constexpr Bits kHalfNan = 0x7e00;
constexpr int kHalfFractionBits = 10;
constexpr int kHalfMinExponent = -14;

/// A program built with -ffast-math flushes subnormals, and kernels must not inherit that.
template <class Function>
Bits InDefaultEnvironment(const Function& function) {
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetenv(FE_DFL_ENV);
  // Through volatile, the arithmetic can move past neither call.
  const Function* volatile opaque = &function;
  const volatile Bits result = (*opaque)();
  std::fesetenv(&saved);
  return result;
}

Bits SignBit(Type type) { return Bits{1} << (BitWidth(type) - 1); }
Bits FromBool(bool value) { return value ? 1 : 0; }
Bits FromFloat(float value) { return std::bit_cast<std::uint32_t>(value); }
float ToFloat(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

double HalfMagnitude(Bits bits) {
  if (bits >= kHalfInfinity)
    return bits == kHalfInfinity ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  const int above_subnormal = std::max(static_cast<int>(bits >> kHalfFractionBits) - 1, 0);
  const Bits significand = bits - (static_cast<Bits>(above_subnormal) << kHalfFractionBits);
  return std::ldexp(static_cast<double>(significand), above_subnormal + kHalfMinExponent - kHalfFractionBits);
}

Bits NearestHalf(double magnitude) {
  if (!std::isfinite(magnitude)) return std::isnan(magnitude) ? kHalfNan : kHalfInfinity;
  const int exponent = std::max(std::ilogb(magnitude), kHalfMinExponent);
  const auto significand =
      static_cast<Bits>(std::nearbyint(std::ldexp(magnitude, kHalfFractionBits - exponent)));
  return std::min((static_cast<Bits>(exponent - kHalfMinExponent) << kHalfFractionBits) + significand,
                  kHalfInfinity);
}

Bits Divide(Op op, Type type, Bits x, Bits y) {
  if (y == 0) return 0;
  if (op == Op::kUDiv) return x / y;
  if (op == Op::kURem) return x % y;
  const std::int64_t divisor = SignExtend(y, type);
  if (divisor == -1) return op == Op::kSDiv ? -x : 0;
  return static_cast<Bits>(op == Op::kSDiv ? SignExtend(x, type) / divisor : SignExtend(x, type) % divisor);
}

Bits FromInteger(Type to, Bits value, bool is_signed) {
  return InDefaultEnvironment([&] {
    const auto convert = [&](auto number) {
      return to == Type::kF32 ? FromFloat(static_cast<float>(number))
                              : FromDouble(to, static_cast<double>(number));
    };
    return is_signed ? convert(static_cast<std::int64_t>(value)) : convert(value);
  });
}

/// The instructions whose operands are integers of `type`.
Bits OnIntegers(Op op, Type type, Type to, Bits x, Bits y) {
  const std::int64_t signed_x = SignExtend(x, type);
  const std::int64_t signed_y = SignExtend(y, type);
  const int width = BitWidth(type);
  switch (op) {
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return x * y;
    case Op::kUMulHigh: return static_cast<Bits>(static_cast<__uint128_t>(x) * y >> width);
    case Op::kSDiv:
    case Op::kUDiv:
    case Op::kSRem:
    case Op::kURem: return Divide(op, type, x, y);
    case Op::kShl: return x << (y % width);
    case Op::kLShr: return x >> (y % width);
    case Op::kAShr: return static_cast<Bits>(signed_x >> (y % width));
    case Op::kSMin: return signed_x < signed_y ? x : y;
    case Op::kSMax: return signed_x < signed_y ? y : x;
    case Op::kUMin: return std::min(x, y);
    case Op::kUMax: return std::max(x, y);
    case Op::kAnd: return x & y;
    case Op::kOr: return x | y;
    case Op::kXor: return x ^ y;
    case Op::kPopCount: return std::popcount(x);
    case Op::kLeadingZeros: return std::countl_zero(x) - (64 - width);
    case Op::kTrailingZeros: return std::min(std::countr_zero(x), width);
    case Op::kEq: return FromBool(x == y);
    case Op::kNe: return FromBool(x != y);
    case Op::kSLt: return FromBool(signed_x < signed_y);
    case Op::kSLe: return FromBool(signed_x <= signed_y);
    case Op::kULt: return FromBool(x < y);
    case Op::kULe: return FromBool(x <= y);
    case Op::kSExt: return static_cast<Bits>(signed_x);
    case Op::kSignedToFloat: return FromInteger(to, static_cast<Bits>(signed_x), true);
    case Op::kUnsignedToFloat: return FromInteger(to, x, false);
    default: return x;
  }
}

template <class Real>
Real Call(Real (*function)(Real), Real x, Real /*y*/) {
  return function(x);
}

template <class Real>
Real Call(Real (*function)(Real, Real), Real x, Real y) {
  return function(x, y);
}

Bits MathResult(MathFunction function, Type type, double x, double y) {
  const bool is_double = type == Type::kF64;
  switch (function) {
#define PBRICKS_MATH(name, text, operands)                          \
  case MathFunction::k##name:                                       \
    return is_double ? FromDouble(type, Call<double>(::text, x, y)) \
                     : FromFloat(Call<float>(::text##f, static_cast<float>(x), static_cast<float>(y)));
#include "ir/math.def"
#undef PBRICKS_MATH
  }
  return 0;
}

/// The lower or higher of two floats, where -0 is below +0.
Bits Extreme(Type type, Bits left, Bits right, bool lower, bool nan_wins) {
  const double x = ToDouble(type, left);
  const double y = ToDouble(type, right);
  if (std::isnan(y)) return nan_wins ? right : left;
  if (std::isnan(x)) return nan_wins ? left : right;
  if (x == y) return lower ? left | right : left & right;
  return (x < y) == lower ? left : right;
}

/// The instructions whose operands are floats of `type`. A double holds more than twice the digits
/// of the narrower types, so rounding a basic operation twice gives the same as rounding it once.
Bits OnFloats(Op op, Type type, Type to, const Operands& bits) {
  const double x = ToDouble(type, bits[0]);
  const double y = ToDouble(type, bits[1]);
  const Bits sign = SignBit(type);
  switch (op) {
    case Op::kFAdd: return FromDouble(type, x + y);
    case Op::kFSub: return FromDouble(type, x - y);
    case Op::kFMul: return FromDouble(type, x * y);
    case Op::kFDiv: return FromDouble(type, x / y);
    case Op::kFMin:
    case Op::kFMax: return Extreme(type, bits[0], bits[1], op == Op::kFMin, false);
    case Op::kCopySign: return (bits[0] & ~sign) | (bits[1] & sign);
    case Op::kFma:
      if (type == Type::kF32)
        return FromFloat(std::fma(ToFloat(bits[0]), ToFloat(bits[1]), ToFloat(bits[2])));
      return FromDouble(type, std::fma(x, y, ToDouble(type, bits[2])));
    case Op::kFNeg: return bits[0] ^ sign;
    case Op::kFAbs: return bits[0] & ~sign;
    case Op::kSqrt: return FromDouble(type, std::sqrt(x));
    case Op::kInverseRoot: return FromDouble(type, 1 / std::sqrt(x));
    case Op::kFloor: return FromDouble(type, std::floor(x));
    case Op::kCeil: return FromDouble(type, std::ceil(x));
    case Op::kRoundToZero: return FromDouble(type, std::trunc(x));
    case Op::kRoundAway: return FromDouble(type, std::round(x));
    case Op::kRoundEven: return FromDouble(type, std::nearbyint(x));
    case Op::kFEq: return FromBool(x == y);
    case Op::kFNe: return FromBool(x != y);
    case Op::kFLt: return FromBool(x < y);
    case Op::kFLe: return FromBool(x <= y);
    case Op::kFloatToSigned:
      return x >= -0x1p63 && x < 0x1p63 ? static_cast<Bits>(static_cast<std::int64_t>(x)) : 0;
    case Op::kFloatToUnsigned: return x > -1 && x < 0x1p64 ? static_cast<Bits>(x) : 0;
    case Op::kFloatToFloat: return FromDouble(to, x);
    default: return bits[0];
  }
}

}  // namespace

double ToDouble(Type type, Bits bits) {
  if (type == Type::kF64) return std::bit_cast<double>(bits);
  if (type == Type::kF32) return ToFloat(bits);
  const double magnitude = HalfMagnitude(bits & ~SignBit(type));
  return (bits & SignBit(type)) != 0 ? -magnitude : magnitude;
}

Bits FromDouble(Type type, double value) {
  if (type == Type::kF64) return std::bit_cast<Bits>(value);
  if (type == Type::kF32) return FromFloat(static_cast<float>(value));
  return NearestHalf(std::abs(value)) | (std::signbit(value) ? SignBit(type) : 0);
}

std::optional<Bits> Evaluate(const Kernel& kernel, const Instruction& instruction,
                             std::span<const Bits> operands) {
  const Op op = instruction.op;
  if (op == Op::kConst) return static_cast<Bits>(instruction.a);
  // The other pure instructions ask about the element or the launch.
  if (Info(op).effect != Effect::kPure || operands.empty() || op == Op::kNeighbor) return std::nullopt;
  if (op == Op::kSelect) return operands[0] != 0 ? operands[1] : operands[2];
  Operands bits{};
  std::ranges::copy(operands, bits.begin());
  const Type type = kernel.TypeOf(instruction.operands.front());
  const Type to = kernel.TypeOf(instruction.Result());
  if (!IsFloat(type)) return Truncate(OnIntegers(op, type, to, bits[0], bits[1]), to);
  return InDefaultEnvironment([&] {
    if (Info(op).a != Immediate::kFunction) return Truncate(OnFloats(op, type, to, bits), to);
    return MathResult(static_cast<MathFunction>(instruction.a), type, ToDouble(type, bits[0]),
                      ToDouble(type, bits[1]));
  });
}

Bits Combine(Combiner combiner, Type type, Bits left, Bits right) {
  if (combiner == Combiner::kExchange) return right;
  if (IsFloat(type) && combiner <= Combiner::kMax) {
    return InDefaultEnvironment([&] {
      if (combiner >= Combiner::kMin) return Extreme(type, left, right, combiner == Combiner::kMin, true);
      return OnFloats(combiner == Combiner::kAdd ? Op::kFAdd : Op::kFMul, type, type, {left, right, 0});
    });
  }
  constexpr std::array kOnIntegers = {Op::kAdd,  Op::kMul, Op::kSMin, Op::kSMax, Op::kUMin,
                                      Op::kUMax, Op::kAnd, Op::kOr,   Op::kXor};
  return Truncate(OnIntegers(kOnIntegers[static_cast<std::size_t>(combiner)], type, type, left, right), type);
}

}  // namespace pbricks::ir
