#pragma once

#include <type_traits>

#include "ir/builder.hpp"
#include "ir/evaluate.hpp"

namespace pbricks::codegen::shader {

/// A register on which operators emit instructions. A C++ number beside one becomes a constant of its
/// type. Integers compare as signed, and shift right as unsigned.
class Number {
 public:
  Number(ir::Builder& builder, ir::Reg reg) : builder_(&builder), reg_(reg) {}

  ir::Builder& Builder() const { return *builder_; }
  ir::Reg Get() const { return reg_; }
  ir::Type Type() const { return builder_->TypeOf(reg_); }
  Number With(ir::Reg reg) const { return {*builder_, reg}; }

  Number Like(Number other) const { return With(other.reg_); }
  template <class T>
    requires std::is_arithmetic_v<T>
  Number Like(T value) const {
    const auto bits = IsFloat()
                          ? static_cast<std::int64_t>(ir::FromDouble(Type(), static_cast<double>(value)))
                          : static_cast<std::int64_t>(value);
    return With(builder_->Const(Type(), bits));
  }

  Number Apply(ir::Op op) const { return Convert(op, Type()); }
  Number Apply(ir::Op op, auto other) const { return With(builder_->Binary(op, reg_, Like(other).reg_)); }
  Number Convert(ir::Op op, ir::Type type) const { return With(builder_->Emit(op, type, {reg_})); }
  Number Resize(ir::Type type, bool is_signed = false) const {
    return With(builder_->Resize(reg_, type, is_signed));
  }
  /// The same bits as another type of the same width.
  Number As(ir::Type type) const { return type == Type() ? *this : Convert(ir::Op::kBitcast, type); }
  Number Bits() const { return As(ir::IntegerOfBytes(ByteWidth(Type()))); }

  Number operator-() const { return IsFloat() ? Apply(ir::Op::kFNeg) : Like(0) - *this; }
  Number operator!() const { return With(builder_->Not(reg_)); }
  Number operator+(auto other) const { return Apply(IsFloat() ? ir::Op::kFAdd : ir::Op::kAdd, other); }
  Number operator-(auto other) const { return Apply(IsFloat() ? ir::Op::kFSub : ir::Op::kSub, other); }
  Number operator*(auto other) const { return Apply(IsFloat() ? ir::Op::kFMul : ir::Op::kMul, other); }
  Number operator&(auto other) const { return Apply(ir::Op::kAnd, other); }
  Number operator|(auto other) const { return Apply(ir::Op::kOr, other); }
  Number operator^(auto other) const { return Apply(ir::Op::kXor, other); }
  Number operator<<(auto count) const { return Apply(ir::Op::kShl, count); }
  Number operator>>(auto count) const { return Apply(ir::Op::kLShr, count); }
  Number operator<(auto other) const { return Apply(IsFloat() ? ir::Op::kFLt : ir::Op::kSLt, other); }
  Number operator>(auto other) const { return Like(other) < *this; }
  Number Equals(auto other) const { return Apply(IsFloat() ? ir::Op::kFEq : ir::Op::kEq, other); }
  /// low <= *this < high, for integers.
  Number IsIn(std::int64_t low, std::int64_t high) const {
    return (*this - low).Apply(ir::Op::kULt, high - low);
  }

 private:
  bool IsFloat() const { return ir::IsFloat(Type()); }

  ir::Builder* builder_;
  ir::Reg reg_;
};

Number Select(Number condition, auto chosen, Number otherwise) {
  return otherwise.With(
      otherwise.Builder().Select(condition.Get(), otherwise.Like(chosen).Get(), otherwise.Get()));
}

/// Like Select, but computes only the side that is taken.
Number Branch(Number condition, ir::Type type, const auto& then, const auto& otherwise) {
  ir::Builder& builder = condition.Builder();
  return condition.With(builder.If(
      condition.Get(), {type}, [&](ir::Label end) { builder.Break(end, {then().Get()}); },
      [&](ir::Label end) { builder.Break(end, {otherwise().Get()}); })[0]);
}

/// The layout of a float or a double.
struct Format {
  explicit Format(ir::Type type)
      : fraction(type == ir::Type::kF32 ? 23 : 52), bias(type == ir::Type::kF32 ? 127 : 1023) {}

  /// The bits of 2^exponent.
  std::int64_t Power(std::int64_t exponent) const { return (exponent + bias) << fraction; }
  std::int64_t LeastNormal() const { return Power(1 - bias); }
  std::int64_t Infinity() const { return Power(1 + bias); }
  /// Ordinary magnitudes are so far from both ends that no product, quotient or residual of them is near one.
  std::int64_t LeastOrdinary() const { return Power(-bias * 2 / 5); }
  std::int64_t PastOrdinary() const { return Power(bias * 2 / 5); }
  /// All bits but the sign.
  std::int64_t MagnitudeMask() const { return Infinity() | (LeastNormal() - 1); }

  int fraction;
  int bias;
};

inline Number Magnitude(Number real) { return real.Bits() & Format(real.Type()).MagnitudeMask(); }
inline Number Sign(Number real) { return real.Bits() & ~Format(real.Type()).MagnitudeMask(); }
/// The real with the bits of `magnitude`, and the sign of `like`.
inline Number WithSign(Number magnitude, Number like) { return (magnitude | Sign(like)).As(like.Type()); }

}  // namespace pbricks::codegen::shader
