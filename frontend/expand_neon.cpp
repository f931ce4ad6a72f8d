// Most of <arm_neon.h> is generic vector code already. What remains are intrinsics named
// llvm.aarch64.neon.OPERATION. Many apply one function of two numbers lane by lane, to neighbouring lanes
// (a final p), or across the vector (a final v).
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Analysis/VectorUtils.h>

#include "frontend/builtins.hpp"
#include "frontend/expand.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

unsigned Lanes(const Value* vector) { return cast<FixedVectorType>(vector->getType())->getNumElements(); }

Intrinsic::ID GenericOf(StringRef operation) {
  return StringSwitch<Intrinsic::ID>(operation)
      .Case("fmin", Intrinsic::minimum)
      .Case("fmax", Intrinsic::maximum)
      .Case("fminnm", Intrinsic::minnum)
      .Case("fmaxnm", Intrinsic::maxnum)
      .Case("smin", Intrinsic::smin)
      .Case("smax", Intrinsic::smax)
      .Case("umin", Intrinsic::umin)
      .Case("umax", Intrinsic::umax)
      .Case("sqadd", Intrinsic::sadd_sat)
      .Case("uqadd", Intrinsic::uadd_sat)
      .Case("sqsub", Intrinsic::ssub_sat)
      .Case("uqsub", Intrinsic::usub_sat)
      .Default(Intrinsic::not_intrinsic);
}

bool IsCombination(StringRef operation) {
  return GenericOf(operation) != Intrinsic::not_intrinsic ||
         is_contained<std::initializer_list<StringRef>>({"fadd", "add", "sadd", "uadd"}, operation);
}

Value* Combine(Builder& builder, StringRef operation, Value* a, Value* b) {
  if (GenericOf(operation) != Intrinsic::not_intrinsic)
    return builder.CreateBinaryIntrinsic(GenericOf(operation), a, b);
  return operation == "fadd" ? builder.CreateFAdd(a, b) : builder.CreateAdd(a, b);
}

/// Lane i of the result joins lanes 2i and 2i + 1.
Value* CombinePairs(Builder& builder, StringRef operation, Value* vector) {
  Value* even = builder.CreateShuffleVector(vector, createStrideMask(0, 2, Lanes(vector) / 2));
  return Combine(builder, operation, even,
                 builder.CreateShuffleVector(vector, createStrideMask(1, 2, Lanes(vector) / 2)));
}

Value* Extend(Builder& builder, StringRef operation, Value* value, Type* lane) {
  if (value->getType()->isFPOrFPVectorTy()) return value;
  return builder.CreateIntCast(value, value->getType()->getWithNewType(lane->getScalarType()),
                               operation.starts_with("s"));
}

Value* ExpandCombination(Builder& builder, StringRef operation, CallInst& call) {
  Value* a = call.getArgOperand(0);
  if (IsCombination(operation)) return Combine(builder, operation, a, call.getArgOperand(1));
  const bool is_across = operation.consume_back("v");
  if (!is_across && !operation.consume_back("p")) return nullptr;
  const bool widens = operation.consume_back("l");
  if (!IsCombination(operation)) return nullptr;
  if (widens) a = Extend(builder, operation, a, call.getType());
  if (!is_across)
    return CombinePairs(builder, operation,
                        widens ? a : concatenateVectors(builder, {a, call.getArgOperand(1)}));
  while (Lanes(a) > 1) a = CombinePairs(builder, operation, a);
  return Extend(builder, operation, builder.CreateExtractElement(a, std::uint64_t{0}), call.getType());
}

/// `constant - a b` with one rounding, which steps of Newton's method use. Zero times infinity counts as
/// zero.
Value* NewtonStep(Builder& builder, CallInst& call, double constant) {
  Value* a = call.getArgOperand(0);
  Value* b = call.getArgOperand(1);
  Value* start = ConstantFP::get(call.getType(), constant);
  Value* product = builder.CreateFMul(a, b);
  Value* is_undefined =
      builder.CreateAnd(builder.CreateFCmpORD(a, b), builder.CreateFCmpUNO(product, product));
  return builder.CreateSelect(is_undefined, start, builder.CreateFMA(builder.CreateFNeg(a), b, start));
}

/// fcvtXY rounds as X says, and saturates to the signed or unsigned range.
Value* Convert(Builder& builder, StringRef mode, CallInst& call) {
  const auto rounding = StringSwitch<Intrinsic::ID>(mode.drop_back())
                            .Case("z", Intrinsic::trunc)
                            .Case("n", Intrinsic::roundeven)
                            .Case("a", Intrinsic::round)
                            .Case("m", Intrinsic::floor)
                            .Case("p", Intrinsic::ceil)
                            .Default(Intrinsic::not_intrinsic);
  if (rounding == Intrinsic::not_intrinsic) return nullptr;
  return builder.CreateIntrinsic(call.getType(),
                                 mode.back() == 's' ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
                                 {builder.CreateUnaryIntrinsic(rounding, call.getArgOperand(0))});
}

/// The count is each lane's lowest byte, and a negative one shifts to the right.
Value* Shift(Builder& builder, bool is_signed, Value* value, Value* counts) {
  Type* type = value->getType();
  Value* count = builder.CreateSExt(builder.CreateTrunc(counts, type->getWithNewBitWidth(8)), type);
  Value* distance = builder.CreateBinaryIntrinsic(Intrinsic::abs, count, builder.getFalse());
  Value* last = ConstantInt::get(type, type->getScalarSizeInBits() - 1);
  Value* bounded = builder.CreateBinaryIntrinsic(Intrinsic::umin, distance, last);
  const auto or_zero = [&](Value* shifted) {
    return builder.CreateSelect(builder.CreateICmpUGT(distance, last), Constant::getNullValue(type), shifted);
  };
  Value* right = is_signed ? builder.CreateAShr(value, bounded) : or_zero(builder.CreateLShr(value, bounded));
  return builder.CreateSelect(builder.CreateIsNeg(count), right, or_zero(builder.CreateShl(value, bounded)));
}

/// ldN and stN move N vectors whose lanes alternate in memory.
Value* MoveInterleaved(Builder& builder, CallInst& call, unsigned count) {
  if (call.getType()->isVoidTy()) {
    const SmallVector<Value*> vectors(drop_end(call.args()));
    Value* mixed = builder.CreateShuffleVector(concatenateVectors(builder, vectors),
                                               createInterleaveMask(Lanes(vectors[0]), count));
    return builder.CreateAlignedStore(mixed, call.getArgOperand(count),
                                      Align(mixed->getType()->getScalarSizeInBits() / 8));
  }
  auto* part = cast<FixedVectorType>(call.getType()->getStructElementType(0));
  Value* mixed =
      builder.CreateAlignedLoad(FixedVectorType::get(part->getElementType(), count * part->getNumElements()),
                                call.getArgOperand(0), Align(part->getScalarSizeInBits() / 8));
  Value* result = PoisonValue::get(call.getType());
  for (unsigned index = 0; index < count; ++index) {
    result = builder.CreateInsertValue(
        result, builder.CreateShuffleVector(mixed, createStrideMask(index, count, part->getNumElements())),
        index);
  }
  return result;
}

Value* Arithmetic(Builder& builder, StringRef operation, CallInst& call) {
  Value* a = call.getArgOperand(0);
  Type* type = call.getType();
  // As on x86, the exact value stands in for an estimate.
  if (operation == "frecpe") return builder.CreateFDiv(ConstantFP::get(type, 1), a);
  if (operation == "frsqrte")
    return builder.CreateFDiv(ConstantFP::get(type, 1), builder.CreateUnaryIntrinsic(Intrinsic::sqrt, a));
  if (operation == "abs") return builder.CreateBinaryIntrinsic(Intrinsic::abs, a, builder.getFalse());
  if (call.arg_size() != 2) return nullptr;
  Value* b = call.getArgOperand(1);
  if (operation == "frecps") return NewtonStep(builder, call, 2);
  if (operation == "frsqrts")
    return builder.CreateFMul(NewtonStep(builder, call, 3), ConstantFP::get(type, 0.5));
  if (operation == "fabd") return builder.CreateUnaryIntrinsic(Intrinsic::fabs, builder.CreateFSub(a, b));
  if (operation == "sshl" || operation == "ushl") return Shift(builder, operation == "sshl", a, b);
  if (operation == "sabd" || operation == "uabd") {
    Value* larger = Combine(builder, operation == "sabd" ? "smax" : "umax", a, b);
    return builder.CreateSub(larger, Combine(builder, operation == "sabd" ? "smin" : "umin", a, b));
  }
  if (operation != "smull" && operation != "umull") return nullptr;
  Value* wide = Extend(builder, operation, a, type);
  return builder.CreateMul(wide, Extend(builder, operation, b, type));
}

}  // namespace

Value* ExpandNeon(CallInst& call) {
  StringRef name = call.getCalledOperand()->getName();
  if (!name.consume_front("llvm.aarch64.neon.") || call.arg_empty()) return nullptr;
  const StringRef operation = name.split('.').first;
  Builder builder(&call);
  if (operation.size() == 3 && (operation.starts_with("ld") || operation.starts_with("st")))
    return MoveInterleaved(builder, call, operation.back() - '0');
  if (operation.size() == 6 && operation.starts_with("fcvt"))
    return Convert(builder, operation.take_back(2), call);
  Value* result = Arithmetic(builder, operation, call);
  return result != nullptr ? result : ExpandCombination(builder, operation, call);
}

}  // namespace pbricks::frontend
