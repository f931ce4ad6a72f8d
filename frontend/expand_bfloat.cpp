// A __bf16 is the upper half of a float. Our IR moves one as a 16-bit integer, and computes in float.
// Rounding that result once more gives the correctly rounded one, as a float has over twice the digits.
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/builtins.hpp"
#include "frontend/expand.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

bool IsBfloat(const Value* value) { return value->getType()->isBFloatTy(); }

Value* Widen(Builder& builder, Value* value) {
  if (!IsBfloat(value)) return value;
  Value* bits = builder.CreateZExt(builder.CreateBitCast(value, builder.getInt16Ty()), builder.getInt32Ty());
  return builder.CreateBitCast(builder.CreateShl(bits, 16), builder.getFloatTy());
}

/// The bits of a float, rounded to odd so that a later rounding sees whether digits were lost.
Value* FloatBits(Builder& builder, Value* value) {
  Value* nearest = builder.CreateFPCast(value, builder.getFloatTy());
  Value* bits = builder.CreateBitCast(nearest, builder.getInt32Ty());
  if (!value->getType()->isDoubleTy()) return bits;
  Value* wanted = builder.CreateUnaryIntrinsic(Intrinsic::fabs, value);
  Value* got = builder.CreateUnaryIntrinsic(Intrinsic::fabs, builder.CreateFPExt(nearest, value->getType()));
  Value* toward_zero =
      builder.CreateSub(bits, builder.CreateZExt(builder.CreateFCmpOGT(got, wanted), bits->getType()));
  return builder.CreateOr(toward_zero,
                          builder.CreateZExt(builder.CreateFCmpONE(got, wanted), bits->getType()));
}

Value* Narrow(Builder& builder, Value* value) {
  constexpr std::uint32_t kQuiet = 0x400000;
  Value* bits = FloatBits(builder, value);
  Value* half =
      builder.CreateAdd(builder.CreateAnd(builder.CreateLShr(bits, 16), 1), builder.getInt32(0x7fff));
  Value* rounded = builder.CreateSelect(builder.CreateFCmpUNO(value, value), builder.CreateOr(bits, kQuiet),
                                        builder.CreateAdd(bits, half));
  return builder.CreateBitCast(builder.CreateTrunc(builder.CreateLShr(rounded, 16), builder.getInt16Ty()),
                               builder.getBFloatTy());
}

/// The result before it is rounded. Null for an instruction that only moves bits.
Value* Compute(Builder& builder, Instruction& instruction) {
  const auto operand = [&](unsigned index) { return Widen(builder, instruction.getOperand(index)); };
  Type* type = IsBfloat(&instruction) ? builder.getFloatTy() : instruction.getType();
  if (isa<FPTruncInst>(instruction)) return instruction.getOperand(0);
  if (isa<FPExtInst>(instruction)) return builder.CreateFPCast(operand(0), type);
  if (auto* cast = dyn_cast<CastInst>(&instruction); cast != nullptr && !isa<BitCastInst>(cast))
    return builder.CreateCast(cast->getOpcode(), operand(0), type);
  auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  const bool is_unary = isa<UnaryOperator>(instruction);
  if (intrinsic == nullptr && !is_unary && !isa<BinaryOperator, FCmpInst>(instruction)) return nullptr;
  if (intrinsic != nullptr && intrinsic->getIntrinsicID() == Intrinsic::is_fpclass) return nullptr;
  SmallVector<Value*> operands;
  for (unsigned index = 0; index < instruction.getNumOperands() - (intrinsic != nullptr ? 1 : 0); ++index)
    operands.push_back(operand(index));
  if (intrinsic != nullptr) return builder.CreateIntrinsic(type, intrinsic->getIntrinsicID(), operands);
  if (auto* comparison = dyn_cast<FCmpInst>(&instruction))
    return builder.CreateFCmp(comparison->getPredicate(), operands[0], operands[1]);
  return builder.CreateNAryOp(instruction.getOpcode(), operands);
}

}  // namespace

void ExpandBfloats(Function& function) {
  for (Instruction* instruction : All(function)) {
    if (!IsBfloat(instruction) && none_of(instruction->operands(), IsBfloat)) continue;
    if (instruction->getType()->isStructTy()) continue;
    Builder builder(instruction);
    if (Value* result = Compute(builder, *instruction))
      Replace(*instruction, IsBfloat(instruction) ? Narrow(builder, result) : result);
  }
}

}  // namespace pbricks::frontend
