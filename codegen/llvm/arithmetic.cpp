#include "codegen/llvm/arithmetic.hpp"

#include <llvm/IR/PatternMatch.h>

#include "codegen/math/library.hpp"
#include "codegen/math/reciprocal.hpp"
#include "ir/error.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using llvm::Instruction;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

template <class T, std::size_t N>
std::optional<T> Lookup(const std::array<std::pair<Op, T>, N>& table, Op op) {
  for (const auto& [key, value] : table) {
    if (key == op) return value;
  }
  return std::nullopt;
}

constexpr auto kOperators = std::to_array<std::pair<Op, Instruction::BinaryOps>>({
    {Op::kAdd, Instruction::Add},
    {Op::kSub, Instruction::Sub},
    {Op::kMul, Instruction::Mul},
    {Op::kShl, Instruction::Shl},
    {Op::kLShr, Instruction::LShr},
    {Op::kAShr, Instruction::AShr},
    {Op::kAnd, Instruction::And},
    {Op::kOr, Instruction::Or},
    {Op::kXor, Instruction::Xor},
    {Op::kFAdd, Instruction::FAdd},
    {Op::kFSub, Instruction::FSub},
    {Op::kFMul, Instruction::FMul},
    {Op::kFDiv, Instruction::FDiv},
});

constexpr auto kDivisions = std::to_array<std::pair<Op, Instruction::BinaryOps>>({
    {Op::kSDiv, Instruction::SDiv},
    {Op::kUDiv, Instruction::UDiv},
    {Op::kSRem, Instruction::SRem},
    {Op::kURem, Instruction::URem},
});

constexpr auto kComparisons = std::to_array<std::pair<Op, llvm::CmpInst::Predicate>>({
    {Op::kEq, llvm::CmpInst::ICMP_EQ},
    {Op::kNe, llvm::CmpInst::ICMP_NE},
    {Op::kSLt, llvm::CmpInst::ICMP_SLT},
    {Op::kSLe, llvm::CmpInst::ICMP_SLE},
    {Op::kULt, llvm::CmpInst::ICMP_ULT},
    {Op::kULe, llvm::CmpInst::ICMP_ULE},
    {Op::kFEq, llvm::CmpInst::FCMP_OEQ},
    {Op::kFNe, llvm::CmpInst::FCMP_UNE},
    {Op::kFLt, llvm::CmpInst::FCMP_OLT},
    {Op::kFLe, llvm::CmpInst::FCMP_OLE},
});

constexpr auto kCasts = std::to_array<std::pair<Op, Instruction::CastOps>>({
    {Op::kTrunc, Instruction::Trunc},
    {Op::kZExt, Instruction::ZExt},
    {Op::kSExt, Instruction::SExt},
    {Op::kSignedToFloat, Instruction::SIToFP},
    {Op::kUnsignedToFloat, Instruction::UIToFP},
    {Op::kBitcast, Instruction::BitCast},
});

constexpr auto kIntrinsics = std::to_array<std::pair<Op, intrinsic::ID>>({
    {Op::kSMin, intrinsic::smin},
    {Op::kSMax, intrinsic::smax},
    {Op::kUMin, intrinsic::umin},
    {Op::kUMax, intrinsic::umax},
    {Op::kPopCount, intrinsic::ctpop},
    {Op::kFMin, intrinsic::minnum},
    {Op::kFMax, intrinsic::maxnum},
    {Op::kCopySign, intrinsic::copysign},
    {Op::kFma, intrinsic::fma},
    {Op::kFAbs, intrinsic::fabs},
    {Op::kSqrt, intrinsic::sqrt},
    {Op::kFloor, intrinsic::floor},
    {Op::kCeil, intrinsic::ceil},
    {Op::kRoundToZero, intrinsic::trunc},
    {Op::kRoundAway, intrinsic::round},
    {Op::kRoundEven, intrinsic::roundeven},
});

Value* Divide(Lanes& lanes, Instruction::BinaryOps op, Value* dividend, Value* divisor) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  llvm::Type* type = divisor->getType();
  const bool is_signed = op == Instruction::SDiv || op == Instruction::SRem;
  const unsigned width = type->getScalarSizeInBits();
  if (type->isVectorTy() && width <= 32 && !llvm::isa<llvm::Constant>(divisor)) {
    // No SIMD unit divides integers, but a quotient of floats twice as wide truncates exactly.
    const llvm::IRBuilderBase::FastMathFlagGuard guard(builder);
    builder.clearFastMathFlags();
    llvm::Type* real = type->getWithNewType(width == 32 ? builder.getDoubleTy() : builder.getFloatTy());
    const auto to_real = is_signed ? Instruction::SIToFP : Instruction::UIToFP;
    Value* real_dividend = builder.CreateCast(to_real, dividend, real);
    Value* ratio = builder.CreateFDiv(real_dividend, builder.CreateCast(to_real, divisor, real));
    Value* quotient = builder.CreateFreeze(
        builder.CreateCast(is_signed ? Instruction::FPToSI : Instruction::FPToUI, ratio, type));
    if (op == Instruction::SDiv || op == Instruction::UDiv) return quotient;
    return builder.CreateSub(dividend, builder.CreateMul(quotient, divisor));
  }
  if (lanes.GetIsa() == Isa::kCpu) {
    // An idle lane may hold anything, and x86 traps even though the result is discarded.
    if (!llvm::isa<llvm::Constant>(divisor)) divisor = builder.CreateFreeze(divisor);
    Value* traps = builder.CreateIsNull(divisor);
    if (is_signed) {
      dividend = builder.CreateFreeze(dividend);
      Value* lowest =
          builder.CreateICmpEQ(dividend, llvm::ConstantInt::get(type, llvm::APInt::getSignedMinValue(width)));
      traps = builder.CreateOr(
          traps,
          builder.CreateAnd(lowest, builder.CreateICmpEQ(divisor, llvm::Constant::getAllOnesValue(type))));
    }
    divisor = builder.CreateSelect(traps, llvm::ConstantInt::get(type, 1), divisor);
  }
  return builder.CreateBinOp(op, dividend, divisor);
}

Value* MultiplyHigh(llvm::IRBuilder<>& builder, Value* left, Value* right) {
  llvm::Type* type = left->getType();
  llvm::Type* wide = type->getExtendedType();
  Value* wide_left = builder.CreateZExt(left, wide);
  Value* product = builder.CreateMul(wide_left, builder.CreateZExt(right, wide));
  return builder.CreateTrunc(builder.CreateLShr(product, type->getScalarSizeInBits()), type);
}

Value* EmitOperator(Lanes& lanes, const ir::Instruction& instruction, Instruction::BinaryOps op, Value* left,
                    Value* right) {
  // The IR has no poison, so a side that does not matter must not spoil a condition.
  if (left->getType()->isIntOrIntVectorTy(1) && op != Instruction::Xor)
    return lanes.Builder().CreateLogicalOp(op, left, right);
  if (op == Instruction::FDiv && lanes.GetDefinitions()[instruction.operands[1]].op == Op::kSqrt &&
      llvm::PatternMatch::match(left, llvm::PatternMatch::m_FPOne())) {
    if (Value* reciprocal = EmitReciprocalOfRoot(lanes.Builder(), lanes.GetProgram().target, right))
      return reciprocal;
  }
  Value* value = lanes.Builder().CreateBinOp(op, left, right);
  // With several lanes, lane 0 stands for all in a linear value even while it is idle.
  auto* binary = llvm::dyn_cast<llvm::BinaryOperator>(value);
  if (binary != nullptr && instruction.no_signed_wrap && lanes.GetIsa() != Isa::kCpu)
    binary->setHasNoSignedWrap();
  return value;
}

}  // namespace

Value* EmitArithmetic(Lanes& lanes, const ir::Instruction& instruction) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  const Op op = instruction.op;
  const ir::Reg result = instruction.Result();
  llvm::Type* type = lanes.TypeOf(result);
  if (op == Op::kConst)
    return builder.CreateBitCast(builder.getIntN(type->getScalarSizeInBits(), instruction.a), type);

  llvm::SmallVector<Value*, 3> in;
  for (const ir::Reg operand : instruction.operands) {
    const bool stays = op == Op::kSelect && in.empty();
    in.push_back(stays ? lanes.Get(operand) : lanes.Like(operand, result));
  }
  if (const auto found = Lookup(kOperators, op))
    return EmitOperator(lanes, instruction, *found, in[0], in[1]);
  if (const auto found = Lookup(kDivisions, op)) return Divide(lanes, *found, in[0], in[1]);
  if (const auto found = Lookup(kComparisons, op)) return builder.CreateCmp(*found, in[0], in[1]);
  if (const auto found = Lookup(kCasts, op)) return builder.CreateCast(*found, in[0], type);
  if (const auto found = Lookup(kIntrinsics, op)) return builder.CreateIntrinsic(*found, {type}, in);
  switch (op) {
    case Op::kUMulHigh: return MultiplyHigh(builder, in[0], in[1]);
    case Op::kLeadingZeros: return builder.CreateBinaryIntrinsic(intrinsic::ctlz, in[0], builder.getFalse());
    case Op::kTrailingZeros: return builder.CreateBinaryIntrinsic(intrinsic::cttz, in[0], builder.getFalse());
    case Op::kFNeg: return builder.CreateFNeg(in[0]);
    case Op::kSelect: return builder.CreateSelect(in[0], in[1], in[2]);
    case Op::kFloatToFloat: return builder.CreateFPCast(in[0], type);
    // A bounds check must see the same value as the access, even if the float was out of range.
    case Op::kFloatToSigned: return builder.CreateFreeze(builder.CreateFPToSI(in[0], type));
    case Op::kFloatToUnsigned: return builder.CreateFreeze(builder.CreateFPToUI(in[0], type));
    case Op::kMath1:
    case Op::kMath2:
      return EmitMath(builder, lanes.GetProgram().target, lanes.GetProgram().math,
                      static_cast<ir::MathFunction>(instruction.a), in);
    default: throw ir::InvalidKernel("'" + std::string(ir::Info(op).text) + "' was not lowered");
  }
}

}  // namespace pbricks::codegen
