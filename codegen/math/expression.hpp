#pragma once

#include <llvm/IR/IRBuilder.h>

#include <initializer_list>

namespace pbricks::codegen {

/// A scalar or vector of reals, or of 32-bit integers with the bits of floats, on which operators
/// emit instructions. A number beside one becomes a constant of its type.
class Expression {
 public:
  Expression(llvm::IRBuilderBase& builder, llvm::Value* value) : builder_(&builder), value_(value) {}

  llvm::IRBuilderBase& Builder() const { return *builder_; }
  llvm::Value* Get() const { return value_; }
  Expression With(llvm::Value* value) const { return {*builder_, value}; }

  Expression Like(Expression other) const { return other; }
  Expression Like(double number) const {
    if (IsFloat()) return With(llvm::ConstantFP::get(value_->getType(), number));
    return With(llvm::ConstantInt::get(value_->getType(),
                                       static_cast<std::uint32_t>(static_cast<std::int64_t>(number))));
  }

  Expression operator-() const { return With(builder_->CreateFNeg(value_)); }
  Expression operator+(auto other) const { return Binary(IsFloat() ? Op::FAdd : Op::Add, Like(other)); }
  Expression operator-(auto other) const { return Binary(IsFloat() ? Op::FSub : Op::Sub, Like(other)); }
  Expression operator*(auto other) const { return Binary(Op::FMul, Like(other)); }
  Expression operator/(auto other) const { return Binary(Op::FDiv, Like(other)); }
  Expression operator&(auto other) const { return Binary(Op::And, Like(other)); }
  Expression operator^(auto other) const { return Binary(Op::Xor, Like(other)); }
  Expression operator<<(int count) const { return Binary(Op::Shl, Like(count)); }
  Expression operator>>(int count) const { return Binary(Op::AShr, Like(count)); }

  // Floats only. With a NaN these are false.
  Expression operator<(auto other) const { return With(builder_->CreateFCmpOLT(value_, Like(other).Get())); }
  Expression operator>(auto other) const { return With(builder_->CreateFCmpOGT(value_, Like(other).Get())); }
  Expression Equals(auto other) const { return With(builder_->CreateFCmpOEQ(value_, Like(other).Get())); }
  Expression IsNonZero() const { return With(builder_->CreateIsNotNull(value_)); }

  Expression Bits() const { return With(builder_->CreateBitCast(value_, Lanes(builder_->getInt32Ty()))); }
  Expression FromBits() const { return With(builder_->CreateBitCast(value_, Lanes(builder_->getFloatTy()))); }
  Expression ToFloat() const { return With(builder_->CreateSIToFP(value_, Lanes(builder_->getFloatTy()))); }
  Expression Apply(llvm::Intrinsic::ID id) const {
    return With(builder_->CreateIntrinsic(value_->getType(), id, {value_}));
  }

 private:
  using Op = llvm::Instruction::BinaryOps;

  bool IsFloat() const { return value_->getType()->isFPOrFPVectorTy(); }
  llvm::Type* Lanes(llvm::Type* element) const { return value_->getType()->getWithNewType(element); }
  Expression Binary(Op op, Expression other) const {
    return With(builder_->CreateBinOp(op, value_, other.Get()));
  }

  llvm::IRBuilderBase* builder_;
  llvm::Value* value_;
};

inline Expression Abs(Expression x) { return x.Apply(llvm::Intrinsic::fabs); }

inline Expression CopySign(Expression magnitude, Expression sign) {
  return sign.With(sign.Builder().CreateCopySign(magnitude.Get(), sign.Get()));
}

Expression Fma(Expression a, auto b, auto c) {
  return a.With(a.Builder().CreateFMA(a.Get(), a.Like(b).Get(), a.Like(c).Get()));
}

Expression Select(Expression condition, auto chosen, Expression otherwise) {
  return otherwise.With(
      otherwise.Builder().CreateSelect(condition.Get(), otherwise.Like(chosen).Get(), otherwise.Get()));
}

// A NaN passes through both.
inline Expression AtMost(Expression x, double limit) { return Select(x > limit, limit, x); }
inline Expression AtLeast(Expression x, double limit) { return Select(x < limit, limit, x); }

/// By Horner's rule, with the constant term first in the list.
inline Expression Polynomial(Expression x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Expression sum = x.Like(*coefficient);
  while (++coefficient != std::rend(coefficients)) sum = Fma(sum, x, *coefficient);
  return sum;
}

}  // namespace pbricks::codegen
