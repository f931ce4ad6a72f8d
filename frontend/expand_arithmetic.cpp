#include <llvm/IR/IntrinsicInst.h>

#include <cmath>

#include "frontend/builtins.hpp"
#include "frontend/expand.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

Value* MultiplyOverflows(Builder& builder, Value* left, Value* right, bool is_signed) {
  Type* wide = builder.getIntNTy(2 * left->getType()->getIntegerBitWidth());
  const auto widen = [&](Value* value) { return builder.CreateIntCast(value, wide, is_signed); };
  Value* wide_left = widen(left);
  Value* product = builder.CreateMul(wide_left, widen(right));
  return builder.CreateICmpNE(product, widen(builder.CreateTrunc(product, left->getType())));
}

Value* Overflows(Builder& builder, BinaryOpIntrinsic& call, Value* result) {
  Value* left = call.getLHS();
  Value* right = call.getRHS();
  if (call.getBinaryOp() == Instruction::Mul) return MultiplyOverflows(builder, left, right, call.isSigned());
  const bool adds = call.getBinaryOp() == Instruction::Add;
  if (!call.isSigned())
    return adds ? builder.CreateICmpULT(result, left) : builder.CreateICmpULT(left, right);
  Value* flipped = builder.CreateXor(result, left);
  return builder.CreateIsNeg(
      builder.CreateAnd(flipped, adds ? builder.CreateXor(result, right) : builder.CreateXor(left, right)));
}

Value* ExpandChecked(Builder& builder, BinaryOpIntrinsic& call) {
  Value* result = builder.CreateBinOp(call.getBinaryOp(), call.getLHS(), call.getRHS());
  Value* overflows = Overflows(builder, call, result);
  if (isa<WithOverflowInst>(call)) {
    return builder.CreateInsertValue(builder.CreateInsertValue(PoisonValue::get(call.getType()), result, 0),
                                     overflows, 1);
  }
  const unsigned width = call.getType()->getIntegerBitWidth();
  Value* limit = builder.getInt(call.getBinaryOp() == Instruction::Add ? APInt::getAllOnes(width)
                                                                       : APInt::getZero(width));
  if (call.isSigned())
    limit = builder.CreateXor(builder.CreateAShr(call.getLHS(), width - 1), APInt::getSignedMaxValue(width));
  return builder.CreateSelect(overflows, limit, result);
}

Value* FunnelShift(Builder& builder, IntrinsicInst& call) {
  Type* type = call.getType();
  const unsigned width = type->getIntegerBitWidth();
  Value* last = ConstantInt::get(type, width - 1);
  Value* count = isPowerOf2_32(width)
                     ? builder.CreateAnd(call.getArgOperand(2), last)
                     : builder.CreateURem(call.getArgOperand(2), ConstantInt::get(type, width));
  const bool to_left = call.getIntrinsicID() == Intrinsic::fshl;
  const auto forth = to_left ? Instruction::Shl : Instruction::LShr;
  const auto back = to_left ? Instruction::LShr : Instruction::Shl;
  Value* kept = builder.CreateBinOp(forth, call.getArgOperand(to_left ? 0 : 1), count);
  Value* other = call.getArgOperand(to_left ? 1 : 0);
  if (ConstantOf(count).value_or(0) > 0) {
    return builder.CreateOr(
        kept, builder.CreateBinOp(back, other, builder.CreateSub(ConstantInt::get(type, width), count)));
  }
  // Two steps, since a shift by the whole width is undefined.
  other = builder.CreateBinOp(back, other, ConstantInt::get(type, 1));
  return builder.CreateOr(kept, builder.CreateBinOp(back, other, builder.CreateSub(last, count)));
}

/// Reverses the order of the groups of `group` bits.
Value* Reverse(Builder& builder, Value* value, unsigned group) {
  const unsigned width = value->getType()->getIntegerBitWidth();
  const unsigned padded = llvm::bit_ceil(width);
  Value* bits = builder.CreateZExt(value, builder.getIntNTy(padded));
  for (unsigned step = group; step < padded; step *= 2) {
    const APInt mask = APInt::getSplat(padded, APInt::getLowBitsSet(2 * step, step));
    Value* raised = builder.CreateShl(builder.CreateAnd(bits, mask), step);
    bits = builder.CreateOr(raised, builder.CreateAnd(builder.CreateLShr(bits, step), mask));
  }
  return builder.CreateTrunc(builder.CreateLShr(bits, padded - width), value->getType());
}

Value* TestClass(Builder& builder, Value* value, unsigned test) {
  const fltSemantics& format = value->getType()->getFltSemantics();
  const unsigned width = value->getType()->getPrimitiveSizeInBits();
  Value* bits = builder.CreateBitCast(value, builder.getIntNTy(width));
  const APInt sign = APInt::getSignMask(width);
  const APInt infinity = APFloat::getInf(format).bitcastToAPInt();
  const APInt normal = APFloat::getSmallestNormalized(format).bitcastToAPInt();
  const APInt quiet = APFloat::getQNaN(format).bitcastToAPInt();
  const APInt zero(width, 0);
  // Each class is a range of magnitudes.
  const std::array<std::tuple<unsigned, unsigned, APInt, APInt>, 6> classes = {
      {{fcPosZero, fcNegZero, zero, zero + 1},
       {fcPosSubnormal, fcNegSubnormal, zero + 1, normal},
       {fcPosNormal, fcNegNormal, normal, infinity},
       {fcPosInf, fcNegInf, infinity, infinity + 1},
       {fcSNan, fcSNan, infinity + 1, quiet},
       {fcQNan, fcQNan, quiet, sign}}};
  Value* result = builder.getFalse();
  for (const auto& [positive, negative, begin, end] : classes) {
    if ((test & (positive | negative)) == 0) continue;
    const bool either = (test & positive) != 0 && (test & negative) != 0;
    Value* magnitude = either ? builder.CreateAnd(bits, ~sign)
                              : builder.CreateXor(bits, (test & positive) != 0 ? zero : sign);
    result =
        builder.CreateOr(result, builder.CreateICmpULT(builder.CreateSub(magnitude, builder.getInt(begin)),
                                                       builder.getInt(end - begin)));
  }
  return result;
}

/// A NaN wins, and -0 is below +0.
Value* StrictExtreme(Builder& builder, Value* a, Value* b, bool is_minimum) {
  Type* integer = builder.getIntNTy(a->getType()->getPrimitiveSizeInBits());
  Value* is_negative = builder.CreateIsNeg(builder.CreateBitCast(a, integer));
  Value* wins = builder.CreateSelect(builder.CreateFCmpOEQ(a, b),
                                     is_minimum ? is_negative : builder.CreateNot(is_negative),
                                     is_minimum ? builder.CreateFCmpOLT(a, b) : builder.CreateFCmpOGT(a, b));
  return builder.CreateSelect(builder.CreateOr(wins, builder.CreateFCmpUNO(a, a)), a, b);
}

/// A number that does not fit gives the nearest that does, and a NaN gives 0.
Value* Saturate(Builder& builder, Value* value, Type* type, bool is_signed) {
  const unsigned width = type->getIntegerBitWidth();
  const APInt lowest = is_signed ? APInt::getSignedMinValue(width) : APInt::getZero(width);
  const double limit = std::ldexp(1.0, static_cast<int>(width) - (is_signed ? 1 : 0));
  Value* result = is_signed ? builder.CreateFPToSI(value, type) : builder.CreateFPToUI(value, type);
  result = builder.CreateSelect(builder.CreateFCmpOGE(value, ConstantFP::get(value->getType(), limit)),
                                builder.getInt(~lowest), result);
  result = builder.CreateSelect(
      builder.CreateFCmpOLE(value, ConstantFP::get(value->getType(), is_signed ? -limit : 0)),
      builder.getInt(lowest), result);
  return builder.CreateSelect(builder.CreateFCmpUNO(value, value), ConstantInt::get(type, 0), result);
}

bool IsWide(const Type* type) { return type->isIntegerTy() && type->getIntegerBitWidth() > 64; }

Value* ExpandIntrinsic(Builder& builder, IntrinsicInst& call) {
  if (call.arg_empty() || call.getArgOperand(0)->getType()->isVectorTy()) return nullptr;
  Value* a = call.getArgOperand(0);
  if (auto* checked = dyn_cast<BinaryOpIntrinsic>(&call)) return ExpandChecked(builder, *checked);
  if (auto* order = dyn_cast<CmpIntrinsic>(&call)) {
    Value* above =
        builder.CreateZExt(builder.CreateICmp(order->getGTPredicate(), a, order->getRHS()), call.getType());
    return builder.CreateSub(
        above,
        builder.CreateZExt(builder.CreateICmp(order->getLTPredicate(), a, order->getRHS()), call.getType()));
  }
  if (auto* extreme = dyn_cast<MinMaxIntrinsic>(&call)) {
    const unsigned width = call.getType()->getIntegerBitWidth();
    if (width >= 8 && width <= 64 && isPowerOf2_32(width)) return nullptr;
    return builder.CreateSelect(builder.CreateICmp(extreme->getPredicate(), a, extreme->getRHS()), a,
                                extreme->getRHS());
  }
  switch (call.getIntrinsicID()) {
    case Intrinsic::abs: {
      Value* negated = builder.CreateNeg(a);
      if (!a->getType()->isIntegerTy(32) && !a->getType()->isIntegerTy(64))
        return builder.CreateSelect(builder.CreateIsNeg(a), negated, a);
      return builder.CreateBinaryIntrinsic(Intrinsic::smax, a, negated);
    }
    case Intrinsic::fshl:
    case Intrinsic::fshr: return FunnelShift(builder, call);
    case Intrinsic::bswap: return Reverse(builder, a, 8);
    case Intrinsic::bitreverse: return Reverse(builder, a, 1);
    case Intrinsic::is_fpclass:
      return a->getType()->isIEEELikeFPTy() ? TestClass(builder, a, *ConstantOf(call.getArgOperand(1)))
                                            : nullptr;
    case Intrinsic::canonicalize: return a;
    case Intrinsic::minimumnum: return builder.CreateMinNum(a, call.getArgOperand(1));
    case Intrinsic::maximumnum: return builder.CreateMaxNum(a, call.getArgOperand(1));
    case Intrinsic::minimum: return StrictExtreme(builder, a, call.getArgOperand(1), true);
    case Intrinsic::maximum: return StrictExtreme(builder, a, call.getArgOperand(1), false);
    case Intrinsic::fptosi_sat: return Saturate(builder, a, call.getType(), true);
    case Intrinsic::fptoui_sat: return Saturate(builder, a, call.getType(), false);
    case Intrinsic::ptrmask: {
      Value* cleared = builder.CreateAnd(builder.CreatePtrToInt(a, builder.getInt64Ty()),
                                         builder.CreateNot(call.getArgOperand(1)));
      return builder.CreatePtrAdd(a, builder.CreateNeg(cleared));
    }
    default: return nullptr;
  }
}

/// Rounds the top word, with a bit that stands for all below it, and scales the result exactly.
Value* WideToFloat(Builder& builder, Value* value, Type* type) {
  Type* wide = value->getType();
  Value* high = builder.CreateTrunc(builder.CreateLShr(value, 64), builder.getInt64Ty());
  Value* zeros = builder.CreateBinaryIntrinsic(Intrinsic::ctlz, high, builder.getFalse());
  Value* shift = builder.CreateSub(builder.getInt64(64), zeros);
  Value* top = builder.CreateLShr(value, builder.CreateZExt(shift, wide));
  Value* inexact = builder.CreateICmpNE(builder.CreateShl(top, builder.CreateZExt(shift, wide)), value);
  Value* word = builder.CreateOr(builder.CreateTrunc(top, builder.getInt64Ty()),
                                 builder.CreateZExt(inexact, builder.getInt64Ty()));
  Value* exponent =
      builder.CreateTrunc(builder.CreateAdd(shift, builder.getInt64(127)), builder.getInt32Ty());
  Value* scale = builder.CreateFPCast(
      builder.CreateBitCast(builder.CreateShl(exponent, 23), builder.getFloatTy()), type);
  return builder.CreateFMul(builder.CreateUIToFP(word, type), scale);
}

Value* FloatToWide(Builder& builder, Value* value, Type* type) {
  Value* high = builder.CreateUnaryIntrinsic(
      Intrinsic::trunc, builder.CreateFMul(value, ConstantFP::get(value->getType(), 0x1p-64)));
  Value* low = builder.CreateFSub(value, builder.CreateFMul(high, ConstantFP::get(value->getType(), 0x1p64)));
  const auto word = [&](Value* part) {
    return builder.CreateZExt(builder.CreateFPToUI(part, builder.getInt64Ty()), type);
  };
  Value* upper = builder.CreateShl(word(high), 64);
  return builder.CreateOr(upper, word(low));
}

Value* ExpandWideConversion(Builder& builder, CastInst& cast) {
  Value* source = cast.getOperand(0);
  const bool to_float = isa<UIToFPInst, SIToFPInst>(cast);
  Type* integer = to_float ? source->getType() : cast.getType();
  const Type* real = to_float ? cast.getType() : source->getType();
  if (!IsWide(integer) || integer->getIntegerBitWidth() > 128 || (!real->isFloatTy() && !real->isDoubleTy()))
    return nullptr;
  if (isa<UIToFPInst>(cast)) return WideToFloat(builder, source, cast.getType());
  if (isa<FPToUIInst>(cast)) return FloatToWide(builder, source, integer);
  Value* zero = Constant::getNullValue(source->getType());
  Value* negative = to_float ? builder.CreateICmpSLT(source, zero) : builder.CreateFCmpOLT(source, zero);
  const auto signed_as_source = [&](Value* value) {
    return builder.CreateSelect(
        negative, value->getType() == integer ? builder.CreateNeg(value) : builder.CreateFNeg(value), value);
  };
  Value* magnitude = signed_as_source(source);
  return signed_as_source(to_float ? WideToFloat(builder, magnitude, cast.getType())
                                   : FloatToWide(builder, magnitude, integer));
}

}  // namespace

void ExpandArithmetic(Function& function) {
  for (Instruction* instruction : All(function)) {
    Value* result = nullptr;
    if (auto* call = dyn_cast<IntrinsicInst>(instruction)) {
      Builder builder(call);
      result = ExpandIntrinsic(builder, *call);
    } else if (isa<UIToFPInst, SIToFPInst, FPToUIInst, FPToSIInst>(instruction)) {
      Builder builder(instruction);
      result = ExpandWideConversion(builder, *cast<CastInst>(instruction));
    }
    if (result != nullptr) Replace(*instruction, result);
  }
}

}  // namespace pbricks::frontend
