// IEEE 754 arithmetic on a device that has only part of it.
//
// Vulkan lets division and square roots be some units off, and lets subnormals become zero. Both are
// mended with a fused multiply-add, which gives the exact residual of a rounded result:
//
//   - A rough quotient or root is improved by Newton's step until it is one of the two nearest reals. The
//     residuals of the candidates then say which is nearer.
//   - Operands near the ends of the range are split into a mantissa near 1 and an integer exponent, so that
//     the device sees only ordinary numbers. The result is put together with integers. If it is subnormal it
//     must be rounded a second time, and the sign of the first rounding's error breaks ties rightly.
//
// A test of the operands keeps the second, longer way out of the usual path:
//
//   %q = fdiv %a, %b    ->    %q = if <both are ordinary> { <Newton> } else { <split, Newton, join> }
#include "codegen/shader/exact_floats.hpp"

#include <algorithm>
#include <optional>

#include "codegen/shader/number.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Op;
using ir::Type;

/// A rounded result, and a number with the sign of the true value less that.
struct Rounded {
  Number value;
  Number error;
};

/// mantissa * 2^exponent. Zero, infinity and NaN are their own mantissa.
struct Parts {
  Number mantissa;
  Number exponent;
};

bool IsComparison(Op op) { return op >= Op::kFEq && op <= Op::kFLe; }

Number IsSubnormal(Number x) { return Magnitude(x).IsIn(1, Format(x.Type()).LeastNormal()); }
Number IsSpecial(Number x) { return !Magnitude(x).IsIn(1, Format(x.Type()).Infinity()); }

Number IsOrdinary(Number x) {
  const Format format(x.Type());
  return Magnitude(x).IsIn(format.LeastOrdinary(), format.PastOrdinary());
}
Number IsOrdinaryOrZero(Number x) { return IsOrdinary(x) | Magnitude(x).Equals(0); }

/// The magnitude of a small x, counted in least subnormals.
Number InLeastUnits(Number x) {
  const Format format(x.Type());
  const Number magnitude = Magnitude(x);
  return Select(magnitude < format.LeastNormal(), magnitude.Convert(Op::kUnsignedToFloat, x.Type()).Bits(),
                magnitude + format.Power(format.fraction - 1));
}

Parts Split(Number x) {
  const Format format(x.Type());
  const Number is_small = IsSubnormal(x);
  const Number normal = Select(is_small, InLeastUnits(x), Magnitude(x));
  const Number exponent = (normal >> format.fraction) -
                          Select(is_small, 2 * format.bias + format.fraction - 1, normal.Like(format.bias));
  const Number mantissa = WithSign((normal & (format.LeastNormal() - 1)) | format.Power(0), x);
  return {Select(IsSpecial(x), x, mantissa), Select(IsSpecial(x), 0, exponent)};
}

/// The real nearest to the true value times 2^exponent.
Number Join(const Rounded& rounded, Number exponent) {
  const auto& [value, error] = rounded;
  const Format format(value.Type());
  const Number magnitude = Magnitude(value);
  const Number field = (magnitude >> format.fraction) + exponent;
  const Number normal =
      Select(field > 2 * format.bias, format.Infinity(), magnitude + (exponent << format.fraction));
  // Two more bits hold the error's sign, in the direction of the magnitude.
  const Number nudge = Select(error > 0, 1, Select(error < 0, -1, magnitude.Like(0)));
  const Number digits = (((magnitude & (format.LeastNormal() - 1)) | format.LeastNormal()) << 2) +
                        Select(value < 0, -nudge, nudge);
  const Number shift = (field.Like(3) - field).Apply(Op::kUMin, format.fraction + 5);
  const Number subnormal = (digits + (digits.Like(1) << (shift - 1)) - 1 + ((digits >> shift) & 1)) >> shift;
  return Select(IsSpecial(value), value, WithSign(Select(field > 0, normal, subnormal), value));
}

/// Knuth's two-sum. The error is exact.
Rounded Sum(Number a, Number b) {
  const Number sum = a + b;
  const Number b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

Number Add(Number a, Number b) {
  const Format format(a.Type());
  // Beside a larger operand a subnormal is lost to rounding anyway.
  const Number largest = Magnitude(a).Apply(Op::kUMax, Magnitude(b));
  return Branch(
      largest < format.Power(3 + format.fraction - format.bias), a.Type(),
      [&] {
        return Join({WithSign(InLeastUnits(a), a) + WithSign(InLeastUnits(b), b), a.Like(0)},
                    largest.Like(1 - format.bias - format.fraction));
      },
      [&] { return a + b; });
}

Number Negate(Number x) { return (x.Bits() ^ ~Format(x.Type()).MagnitudeMask()).As(x.Type()); }

/// Flushing changes a comparison only if neither side is normal.
Number Compare(Op op, Number a, Number b) {
  const auto in_units = [](Number x) { return Select(x.Bits() < 0, -Magnitude(x), Magnitude(x)); };
  const Op on_integers = op == Op::kFEq   ? Op::kEq
                         : op == Op::kFNe ? Op::kNe
                         : op == Op::kFLt ? Op::kSLt
                                          : Op::kSLe;
  return Select((Magnitude(a) | Magnitude(b)) < Format(a.Type()).LeastNormal(),
                in_units(a).Apply(on_integers, in_units(b)), a.Apply(op, b));
}

/// The same for a device whose sums and products keep subnormals. The difference is then zero only for equal
/// numbers, and scaling makes it normal.
Number CompareByDifference(Op op, Number a, Number b) {
  const Number difference = (a - b) * 0x1p64;
  if (op == Op::kFLt) return difference < 0;
  if (op == Op::kFLe) return a.Apply(op, b) & !(difference > 0);
  const Number differs = (difference < 0) | (difference > 0);
  return op == Op::kFEq ? a.Equals(b) & !differs : a.Apply(op, b) | differs;
}

Number Widen(Number x) {
  const Number subnormal = Magnitude(x).Convert(Op::kUnsignedToFloat, Type::kF64) * 0x1p-149;
  return Select(IsSubnormal(x), Select(x.Bits() < 0, -subnormal, subnormal),
                x.Convert(Op::kFloatToFloat, Type::kF64));
}

Number Narrow(Number x) {
  const auto [mantissa, exponent] = Split(x);
  const Number value = mantissa.Convert(Op::kFloatToFloat, Type::kF32);
  return Join({value, mantissa - value.Convert(Op::kFloatToFloat, Type::kF64)}, exponent.Resize(Type::kI32));
}

/// The corrections for one type on one device.
class Corrector {
 public:
  Corrector(const Target& target, Type type, MathMode math, Subnormals subnormals)
      : target_(target),
        type_(type),
        format_(type),
        flushes_(subnormals == Subnormals::kKept && Has(spirv::kFlushes)),
        fma_flushes_(flushes_ || (subnormals == Subnormals::kKept && math == MathMode::kExact &&
                                  Has(spirv::kFlushingFma))) {}

  std::optional<Number> Correct(Op op, const std::vector<Number>& in) const {
    if (is_incorrigible_) Refuse("the device's arithmetic is not IEEE 754's");
    const Number a = in.front();
    const Number b = in.back();
    if (op == Op::kFDiv && (flushes_ || has_rough_division_)) return Divide(a, b);
    if (op == Op::kSqrt && (flushes_ || has_rough_root_)) return Root(a);
    if (op == Op::kFma && fma_flushes_) return FmaOfAny(a, in[1], b);
    if (op == Op::kFma && is_unfused_) return Fma(a, in[1], b);
    if (op == Op::kFAbs && Flushes(spirv::kFlushingAbs)) return Magnitude(a).As(type_);
    if (op == Op::kFloatToFloat && a.Type() == Type::kF32 && Flushes(spirv::kFlushingWidening))
      return Widen(a);
    if (IsComparison(op) && Flushes(spirv::kFlushingComparison))
      return flushes_ ? Compare(op, a, b) : CompareByDifference(op, a, b);
    if (!flushes_) return std::nullopt;
    switch (op) {
      case Op::kFAdd: return Add(a, b);
      case Op::kFSub: return Add(a, Negate(b));
      case Op::kFMul: return Multiply(a, b);
      case Op::kFNeg: return Negate(a);
      case Op::kFMin: return Select(Compare(Op::kFLt, a, b) | !b.Equals(b), a, b);
      case Op::kFMax: return Select(Compare(Op::kFLt, b, a) | !b.Equals(b), a, b);
      case Op::kFloor:
      case Op::kCeil:
        return Select(IsSubnormal(a), (a.Bits() | format_.LeastNormal()).As(type_), a).Apply(op);
      case Op::kFloatToFloat: return Narrow(a);
      default: return std::nullopt;
    }
  }

 private:
  bool Has(std::string_view flaw) const { return HasFeature(target_, spirv::OfType(flaw, type_)); }
  /// These corrections are short, so the math functions get them too.
  bool Flushes(std::string_view flaw) const { return flushes_ || (Has(flaw) && !Has(spirv::kFlushes)); }

  [[noreturn]] void Refuse(const std::string& reason) const {
    throw Unsupported(reason + " for " + (type_ == Type::kF32 ? "float" : "double") +
                      "; Math::kFast accepts that");
  }

  /// Exact unless a subnormal takes part.
  Number Fma(Number a, Number b, Number c) const {
    if (!is_unfused_) return a.With(a.Builder().Emit(Op::kFma, type_, {a.Get(), b.Get(), c.Get()}));
    if (type_ == Type::kF64 || !target_.has_double) Refuse("the device has no fused multiply-add");
    // The product is exact as a double, and a sum that is rounded to odd may be rounded again.
    const auto wide = [](Number x) { return x.Convert(Op::kFloatToFloat, Type::kF64); };
    const auto [sum, error] = Sum(wide(a) * wide(b), wide(c));
    const Number toward_zero = Select(error * sum < 0, sum.Bits() - 1, sum.Bits());
    return Select(error.Apply(Op::kFAbs) > 0, (toward_zero | 1).As(Type::kF64), sum)
        .Convert(Op::kFloatToFloat, type_);
  }

  /// A device may give doubles only the accuracy of floats, and each step adds as many bits as it began with.
  int NewtonSteps() const { return type_ == Type::kF32 ? 1 : 3; }
  Number Neighbor(Number x, auto steps) const { return (x.Bits() + steps).As(type_); }

  Number Multiply(Number a, Number b) const {
    return Branch(
        IsOrdinary(a) & IsOrdinary(b), type_, [&] { return a * b; },
        [&] {
          const Parts x = Split(a);
          const Parts y = Split(b);
          const Number product = x.mantissa * y.mantissa;
          return Join({product, Fma(x.mantissa, y.mantissa, -product)}, x.exponent + y.exponent);
        });
  }

  Number OrdinaryQuotient(Number a, Number b) const {
    if (!has_rough_division_) return a.Apply(Op::kFDiv, b);
    const Number reciprocal = b.Like(1).Apply(Op::kFDiv, b);
    Number quotient = a * reciprocal;
    for (int step = 0; step < NewtonSteps(); ++step)
      quotient = Fma(Fma(-b, quotient, a), reciprocal, quotient);
    const Number residual = Fma(-b, quotient, a);
    const Number other = Neighbor(quotient, Select((residual.Bits() ^ a.Bits()) < 0, -1, a.Bits().Like(1)));
    return Select(Fma(-b, other, a).Apply(Op::kFAbs) < residual.Apply(Op::kFAbs), other, quotient);
  }

  Number Divide(Number a, Number b) const {
    return Branch(
        IsOrdinary(a) & IsOrdinary(b), type_, [&] { return OrdinaryQuotient(a, b); },
        [&] {
          const Parts x = Split(a);
          const Parts y = Split(b);
          const Number quotient = Select(IsSpecial(a) | IsSpecial(b), x.mantissa.Apply(Op::kFDiv, y.mantissa),
                                         OrdinaryQuotient(x.mantissa, y.mantissa));
          return Join({quotient, Fma(-quotient, y.mantissa, x.mantissa) * y.mantissa},
                      x.exponent - y.exponent);
        });
  }

  Number OrdinaryRoot(Number x) const {
    if (!has_rough_root_) return x.Apply(Op::kSqrt);
    const Number inverse = x.Apply(Op::kInverseRoot);
    Number root = x * inverse;
    for (int step = 0; step < NewtonSteps(); ++step) root = Fma(Fma(-root, root, x), inverse * 0.5, root);
    if (Has(spirv::kOneStepRoot)) return root;
    // Tuckerman's test: the root is the nearest if below * root < x <= root * above.
    const Number below = Neighbor(root, -1);
    const Number above = Neighbor(root, 1);
    return Select(Fma(-root, above, x) > 0, above, Select(Fma(-root, below, x) > 0, root, below));
  }

  Number Root(Number x) const {
    return Branch(
        x.Bits().IsIn(format_.LeastOrdinary(), format_.PastOrdinary()), type_,
        [&] { return OrdinaryRoot(x); },
        [&] {
          const auto [mantissa, exponent] = Split(x);
          const Number root = OrdinaryRoot(Select((exponent & 1).Equals(0), mantissa, mantissa * 2));
          const Number scaled = Neighbor(root, exponent.Apply(Op::kAShr, 1) << format_.fraction);
          return Select(IsSpecial(x) | (mantissa < 0), mantissa.Apply(Op::kSqrt), scaled);
        });
  }

  Number FmaOfAny(Number a, Number b, Number c) const {
    return Branch(
        IsOrdinaryOrZero(a) & IsOrdinaryOrZero(b) & IsOrdinaryOrZero(c), type_, [&] { return Fma(a, b, c); },
        [&] { return FmaOfParts(Split(a), Split(b), Split(c)); });
  }

  Number FmaOfParts(const Parts& x, const Parts& y, const Parts& z) const {
    const Number of_product =
        Select(IsSpecial(x.mantissa) | IsSpecial(y.mantissa), z.exponent, x.exponent + y.exponent);
    const Number gap = Select(IsSpecial(z.mantissa), 0, z.exponent - of_product);
    // A term that lies wholly below the other's digits counts only by its sign, so it may come nearer.
    const Number near =
        gap.Apply(Op::kSMin, format_.fraction + 8).Apply(Op::kSMax, -2 * format_.fraction - 8);
    const Number addend = Neighbor(z.mantissa, near << format_.fraction);
    const Number value = Fma(x.mantissa, y.mantissa, addend);
    // The error of a fused multiply-add, by the method of Boldo and Muller.
    const Number product = x.mantissa * y.mantissa;
    const Rounded low = Sum(addend, Fma(x.mantissa, y.mantissa, -product));
    const Rounded high = Sum(product, low.value);
    return Join({value, high.value - value + high.error + low.error},
                Select(gap > near, z.exponent - near, of_product));
  }

  const Target& target_;
  Type type_;
  Format format_;
  bool flushes_;
  bool fma_flushes_;
  bool is_unfused_ = Has(spirv::kUnfusedFma);
  bool has_rough_division_ = Has(spirv::kRoughDivision);
  bool has_rough_root_ = Has(spirv::kRoughRoot);
  bool is_incorrigible_ = Has(spirv::kIncorrigible);
};

/// Flushing cannot change a sum or comparison with this constant.
bool IsLarge(const ir::Kernel& kernel, const ir::Definitions& definitions, ir::Reg reg) {
  const Format format(kernel.TypeOf(reg));
  return (definitions.Constant(reg).value_or(0) & format.MagnitudeMask()) >= format.Power(-format.bias / 2);
}

}  // namespace

void CorrectFloats(ir::Kernel& kernel, const Target& target, MathMode math, Subnormals subnormals) {
  if (math == MathMode::kFast) return;
  const Corrector floats(target, Type::kF32, math, subnormals);
  const Corrector doubles(target, Type::kF64, math, subnormals);
  const ir::Definitions definitions(kernel);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, ir::Reg& replacement) {
    const Op op = instruction.op;
    if ((op < Op::kFAdd || op > Op::kFLe) && op != Op::kFloatToFloat) return false;
    const bool adds_or_compares = op == Op::kFAdd || op == Op::kFSub || IsComparison(op);
    std::vector<Number> operands;
    for (const ir::Reg reg : instruction.operands) {
      if (adds_or_compares && IsLarge(kernel, definitions, reg)) return false;
      operands.emplace_back(builder, reg);
    }
    const bool of_doubles = op != Op::kFloatToFloat && operands[0].Type() == Type::kF64;
    const std::optional<Number> corrected = (of_doubles ? doubles : floats).Correct(op, operands);
    if (corrected) replacement = corrected->Get();
    return corrected.has_value();
  });
}

}  // namespace pbricks::codegen::shader
