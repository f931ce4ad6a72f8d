#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "frontend/builtins.hpp"
#include "frontend/expand.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

unsigned Lanes(const Type* type) {
  return type->isVectorTy() ? cast<FixedVectorType>(type)->getNumElements() : 1;
}

Value* Lane(Builder& builder, Value* value, unsigned lane) {
  return value->getType()->isVectorTy() ? builder.CreateExtractElement(value, lane) : value;
}

Value* FromLanes(Builder& builder, Type* type, function_ref<Value*(unsigned)> lane_value) {
  if (!type->isVectorTy()) return lane_value(0);
  Value* result = PoisonValue::get(type);
  for (unsigned lane = 0; lane < Lanes(type); ++lane)
    result = builder.CreateInsertElement(result, lane_value(lane), lane);
  return result;
}

Value* CompareLanes(Builder& builder, CallInst& call) {
  using P = CmpInst::Predicate;
  constexpr std::array<P, 16> kPredicates = {P::FCMP_OEQ, P::FCMP_OLT, P::FCMP_OLE, P::FCMP_UNO,
                                             P::FCMP_UNE, P::FCMP_UGE, P::FCMP_UGT, P::FCMP_ORD,
                                             P::FCMP_UEQ, P::FCMP_ULT, P::FCMP_ULE, P::FCMP_FALSE,
                                             P::FCMP_ONE, P::FCMP_OGE, P::FCMP_OGT, P::FCMP_TRUE};
  const P predicate = kPredicates[*ConstantOf(call.getArgOperand(2)) & 15];
  Value* holds = builder.CreateFCmp(predicate, call.getArgOperand(0), call.getArgOperand(1));
  return builder.CreateBitCast(
      builder.CreateSExt(holds, VectorType::getInteger(cast<VectorType>(call.getType()))), call.getType());
}

Value* SignBits(Builder& builder, Value* vector) {
  return builder.CreateIsNeg(
      builder.CreateBitCast(vector, VectorType::getInteger(cast<VectorType>(vector->getType()))));
}

Value* ShiftLanes(Builder& builder, StringRef operation, CallInst& call) {
  Type* type = call.getType();
  Value* last = builder.getInt32(type->getScalarSizeInBits() - 1);
  Value* count = builder.CreateBinaryIntrinsic(Intrinsic::umin, call.getArgOperand(1), last);
  Value* counts =
      builder.CreateVectorSplat(Lanes(type), builder.CreateZExtOrTrunc(count, type->getScalarType()));
  if (operation == "psrai") return builder.CreateAShr(call.getArgOperand(0), counts);
  Value* shifted = builder.CreateBinOp(operation == "pslli" ? Instruction::Shl : Instruction::LShr,
                                       call.getArgOperand(0), counts);
  return builder.CreateSelect(builder.CreateICmpUGT(call.getArgOperand(1), last),
                              Constant::getNullValue(type), shifted);
}

/// A number that does not fit gives the lowest integer, and lanes without a source are zero.
Value* ConvertLanes(Builder& builder, CallInst& call, bool rounds) {
  Value* source = call.getArgOperand(0);
  if (rounds) source = builder.CreateUnaryIntrinsic(Intrinsic::roundeven, source);
  return FromLanes(builder, call.getType(), [&](unsigned lane) -> Value* {
    if (lane >= Lanes(source->getType())) return builder.getInt32(0);
    Value* value = Lane(builder, source, lane);
    Value* fits = builder.CreateFCmpOLT(builder.CreateUnaryIntrinsic(Intrinsic::fabs, value),
                                        ConstantFP::get(value->getType(), 0x1p31));
    return builder.CreateSelect(fits, builder.CreateFPToSI(value, builder.getInt32Ty()),
                                builder.getInt32(1U << 31));
  });
}

Value* AddPairs(Builder& builder, CallInst& call) {
  const unsigned half = 64 / call.getType()->getScalarSizeInBits();
  return FromLanes(builder, call.getType(), [&](unsigned lane) {
    Value* source = call.getArgOperand(lane / half % 2);
    const unsigned first = lane / (2 * half) * 2 * half + lane % half * 2;
    Value* left = Lane(builder, source, first);
    return builder.CreateFAdd(left, Lane(builder, source, first + 1));
  });
}

/// The high half of the mask chooses the products, and the low half the lanes that get their sum.
Value* DotProduct(Builder& builder, CallInst& call) {
  const std::int64_t mask = *ConstantOf(call.getArgOperand(2));
  Value* zero = ConstantFP::get(call.getType()->getScalarType(), 0);
  Value* products = builder.CreateFMul(call.getArgOperand(0), call.getArgOperand(1));
  const auto term = [&](unsigned lane) {
    return (mask >> (4 + lane) & 1) != 0 ? Lane(builder, products, lane) : zero;
  };
  const auto pair = [&](unsigned first) {
    Value* left = term(first);
    return builder.CreateFAdd(left, term(first + 1));
  };
  Value* sum = pair(0);
  if (Lanes(call.getType()) == 4) sum = builder.CreateFAdd(sum, pair(2));
  return FromLanes(builder, call.getType(),
                   [&](unsigned lane) { return (mask >> lane & 1) != 0 ? sum : zero; });
}

Value* Extreme(Builder& builder, StringRef operation, Value* a, Value* b) {
  return builder.CreateSelect(operation == "min" ? builder.CreateFCmpOLT(a, b) : builder.CreateFCmpOGT(a, b),
                              a, b);
}

Value* ExpandPacked(Builder& builder, StringRef operation, CallInst& call) {
  Value* a = call.getArgOperand(0);
  Type* type = call.getType();
  if (operation == "min" || operation == "max") return Extreme(builder, operation, a, call.getArgOperand(1));
  if (operation == "cmp") return CompareLanes(builder, call);
  if (operation == "hadd") return AddPairs(builder, call);
  // These two are approximations that differ between processors; the exact value is a valid one.
  if (operation == "rcp") return builder.CreateFDiv(ConstantFP::get(type, 1), a);
  if (operation == "rsqrt")
    return builder.CreateFDiv(ConstantFP::get(type, 1), builder.CreateUnaryIntrinsic(Intrinsic::sqrt, a));
  if (operation == "round") {
    constexpr std::array<Intrinsic::ID, 4> kModes = {Intrinsic::roundeven, Intrinsic::floor, Intrinsic::ceil,
                                                     Intrinsic::trunc};
    const std::int64_t mode = *ConstantOf(call.getArgOperand(1));
    return builder.CreateUnaryIntrinsic(kModes[(mode & 4) != 0 ? 0 : mode & 3], a);
  }
  if (operation == "addsub") {
    return FromLanes(builder, type, [&](unsigned lane) {
      Value* left = Lane(builder, a, lane);
      return builder.CreateBinOp(lane % 2 == 0 ? Instruction::FSub : Instruction::FAdd, left,
                                 Lane(builder, call.getArgOperand(1), lane));
    });
  }
  return nullptr;
}

/// The integer instructions of SSE2 and AVX2 whose lanes need more bits on the way.
Value* ExpandWidening(Builder& builder, StringRef name, CallInst& call) {
  const bool is_unsigned = name.starts_with("pavg") || name == "pmulhu.w" || name == "psad.bw";
  const bool packs = name.starts_with("packss") || name.starts_with("packus");
  if (!is_unsigned && !packs && name != "pmulh.w" && name != "pmadd.wd") return nullptr;
  const auto wide = [&](unsigned operand, unsigned lane) {
    return builder.CreateIntCast(Lane(builder, call.getArgOperand(operand), lane), builder.getInt32Ty(),
                                 !is_unsigned);
  };
  const unsigned bits = call.getType()->getScalarSizeInBits();
  const auto saturated = [&](unsigned lane) {
    const unsigned half = 64 / bits;
    const int lowest = name.starts_with("packus") ? 0 : -(1 << (bits - 1));
    Value* value = wide(lane / half % 2, lane / (2 * half) * half + lane % half);
    value = builder.CreateBinaryIntrinsic(Intrinsic::smax, value, builder.getInt32(lowest));
    return builder.CreateBinaryIntrinsic(Intrinsic::smin, value, builder.getInt32(lowest + (1 << bits) - 1));
  };
  const auto term = [&](unsigned lane) {
    Value* a = wide(0, lane);
    Value* b = wide(1, lane);
    if (name.starts_with("pavg"))
      return builder.CreateLShr(builder.CreateAdd(builder.CreateAdd(a, b), builder.getInt32(1)), 1);
    if (name == "psad.bw")
      return builder.CreateBinaryIntrinsic(Intrinsic::abs, builder.CreateSub(a, b), builder.getFalse());
    return name == "pmadd.wd" ? builder.CreateMul(a, b) : builder.CreateLShr(builder.CreateMul(a, b), 16);
  };
  const unsigned terms = Lanes(call.getArgOperand(0)->getType()) / Lanes(call.getType());
  return FromLanes(builder, call.getType(), [&](unsigned lane) {
    Value* sum = packs ? saturated(lane) : term(lane * terms);
    for (unsigned next = 1; next < terms; ++next) sum = builder.CreateAdd(sum, term(lane * terms + next));
    return builder.CreateZExtOrTrunc(sum, call.getType()->getScalarType());
  });
}

Value* ExpandX86(Builder& builder, CallInst& call) {
  StringRef name = call.getCalledOperand()->getName();
  if (!name.consume_front("llvm.x86.")) return nullptr;
  const auto [family, rest] = name.split('.');
  const auto [operation, form] = rest.split('.');

  if (operation == "pslli" || operation == "psrli" || operation == "psrai")
    return ShiftLanes(builder, operation, call);
  // Most of this family take masks and rounding modes.
  if (family.starts_with("avx512") && operation != "min" && operation != "max") return nullptr;
  if (Value* widened = family == "mmx" ? nullptr : ExpandWidening(builder, rest, call)) return widened;
  if (rest == "dpps" || rest == "dppd") return DotProduct(builder, call);
  if (rest.starts_with("cvt") && rest.contains("2dq"))
    return ConvertLanes(builder, call, !rest.starts_with("cvtt"));
  if (operation == "movmsk" || operation == "pmovmskb") {
    Value* signs = SignBits(builder, call.getArgOperand(0));
    return builder.CreateZExt(builder.CreateBitCast(signs, builder.getIntNTy(Lanes(signs->getType()))),
                              call.getType());
  }
  if (operation.contains("blendv")) {
    return builder.CreateSelect(SignBits(builder, call.getArgOperand(2)), call.getArgOperand(1),
                                call.getArgOperand(0));
  }
  if (form.starts_with("ps") || form.starts_with("pd")) return ExpandPacked(builder, operation, call);
  if ((form != "ss" && form != "sd") || operation == "round") return nullptr;
  Value* packed = ExpandPacked(builder, operation, call);
  return packed == nullptr
             ? nullptr
             : builder.CreateInsertElement(call.getArgOperand(0), Lane(builder, packed, 0), std::uint64_t{0});
}

/// Eigen writes these in assembly, so that no compiler swaps the operands.
Value* ExpandAssembly(Builder& builder, CallInst& call) {
  const auto& assembly = *cast<InlineAsm>(call.getCalledOperand());
  auto [mnemonic, operands] = StringRef(assembly.getAsmString()).split(' ');
  const bool has_three = mnemonic.consume_front("v");
  if (operands != (has_three ? "$1, $2, $0" : "$1, $0") || call.arg_size() != 2 ||
      !call.getType()->isVectorTy())
    return nullptr;
  if (!mnemonic.consume_back(call.getType()->getScalarType()->isFloatTy() ? "ps" : "pd") ||
      !call.getType()->isFPOrFPVectorTy())
    return nullptr;
  return mnemonic == "min" || mnemonic == "max"
             ? Extreme(builder, mnemonic, call.getArgOperand(1), call.getArgOperand(0))
             : nullptr;
}

/// A cast that regroups the bits, of which LLVM's scalariser leaves some behind.
Value* ExpandBitCast(Builder& builder, BitCastInst& cast) {
  Value* source = cast.getOperand(0);
  const unsigned from = source->getType()->getScalarSizeInBits();
  const unsigned to = cast.getType()->getScalarSizeInBits();
  if (from == 0 || (from % to != 0 && to % from != 0)) return nullptr;
  const auto piece = [&](unsigned lane) {
    return builder.CreateBitCast(Lane(builder, source, lane), builder.getIntNTy(from));
  };
  return FromLanes(builder, cast.getType(), [&](unsigned lane) {
    Value* bits = nullptr;
    if (from > to)
      bits = builder.CreateTrunc(builder.CreateLShr(piece(lane * to / from), lane * to % from),
                                 builder.getIntNTy(to));
    for (unsigned part = 0; part < to / from; ++part) {
      Value* wide = builder.CreateZExt(piece(lane * (to / from) + part), builder.getIntNTy(to));
      bits = part == 0 ? wide : builder.CreateOr(bits, builder.CreateShl(wide, part * from));
    }
    return builder.CreateBitCast(bits, cast.getType()->getScalarType());
  });
}

Value* ExpandReduction(Builder& builder, IntrinsicInst& call) {
  if (!call.getCalledOperand()->getName().starts_with("llvm.vector.reduce.")) return nullptr;
  Value* vector = call.getArgOperand(call.arg_size() - 1);
  Value* total = call.arg_size() == 2 ? call.getArgOperand(0) : nullptr;
  const unsigned opcode = getArithmeticReductionInstruction(call.getIntrinsicID());
  for (unsigned lane = 0; lane < Lanes(vector->getType()); ++lane) {
    Value* next = Lane(builder, vector, lane);
    if (total == nullptr) {
      total = next;
    } else if (Instruction::isBinaryOp(opcode)) {
      total = builder.CreateBinOp(static_cast<Instruction::BinaryOps>(opcode), total, next);
    } else {
      total =
          builder.CreateBinaryIntrinsic(getMinMaxReductionIntrinsicOp(call.getIntrinsicID()), total, next);
    }
  }
  return total;
}

bool TouchesVector(const Instruction& instruction) {
  return instruction.getType()->isVectorTy() || any_of(instruction.operands(), [](const Value* operand) {
           return operand->getType()->isVectorTy();
         });
}

}  // namespace

void ExpandTargetIntrinsics(Function& function) {
  for (CallInst* call : All<CallInst>(function)) {
    Builder builder(call);
    Value* result = call->isInlineAsm() ? ExpandAssembly(builder, *call) : ExpandX86(builder, *call);
    if (result == nullptr) result = ExpandNeon(*call);
    if (result != nullptr) Replace(*call, result);
  }
}

bool Scalarize(Passes& passes, Function& function) {
  if (none_of(instructions(function), TouchesVector)) return false;
  for (Instruction* instruction : All(function)) {
    if (!TouchesVector(*instruction)) continue;
    Builder builder(instruction);
    Value* result = nullptr;
    if (auto* cast = dyn_cast<BitCastInst>(instruction)) result = ExpandBitCast(builder, *cast);
    if (auto* call = dyn_cast<IntrinsicInst>(instruction)) result = ExpandReduction(builder, *call);
    if (result != nullptr) Replace(*instruction, result);
  }
  passes.Run(function, "scalarizer<load-store>,instsimplify,dce");
  return none_of(instructions(function), TouchesVector);
}

}  // namespace pbricks::frontend
