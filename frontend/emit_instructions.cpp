#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <unistd.h>

#include "frontend/builtins.hpp"
#include "frontend/checks.hpp"
#include "frontend/emission.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Op;
using ir::Reg;

Op BinaryOp(Emission& out, unsigned opcode) {
  switch (opcode) {
    case Instruction::Add: return Op::kAdd;
    case Instruction::Sub: return Op::kSub;
    case Instruction::Mul: return Op::kMul;
    case Instruction::SDiv: return Op::kSDiv;
    case Instruction::UDiv: return Op::kUDiv;
    case Instruction::SRem: return Op::kSRem;
    case Instruction::URem: return Op::kURem;
    case Instruction::Shl: return Op::kShl;
    case Instruction::LShr: return Op::kLShr;
    case Instruction::AShr: return Op::kAShr;
    case Instruction::And: return Op::kAnd;
    case Instruction::Or: return Op::kOr;
    case Instruction::Xor: return Op::kXor;
    case Instruction::FAdd: return Op::kFAdd;
    case Instruction::FSub: return Op::kFSub;
    case Instruction::FMul: return Op::kFMul;
    case Instruction::FDiv: return Op::kFDiv;
    default: out.RefuseAsUnsupported();
  }
}

std::optional<Op> IntrinsicOp(Intrinsic::ID id) {
  switch (id) {
    case Intrinsic::smin: return Op::kSMin;
    case Intrinsic::smax: return Op::kSMax;
    case Intrinsic::umin: return Op::kUMin;
    case Intrinsic::umax: return Op::kUMax;
    case Intrinsic::ctpop: return Op::kPopCount;
    case Intrinsic::ctlz: return Op::kLeadingZeros;
    case Intrinsic::cttz: return Op::kTrailingZeros;
    case Intrinsic::minnum: return Op::kFMin;
    case Intrinsic::maxnum: return Op::kFMax;
    case Intrinsic::copysign: return Op::kCopySign;
    case Intrinsic::fma: return Op::kFma;
    case Intrinsic::fabs: return Op::kFAbs;
    case Intrinsic::sqrt: return Op::kSqrt;
    case Intrinsic::floor: return Op::kFloor;
    case Intrinsic::ceil: return Op::kCeil;
    case Intrinsic::trunc: return Op::kRoundToZero;
    case Intrinsic::round: return Op::kRoundAway;
    case Intrinsic::rint:
    case Intrinsic::nearbyint:
    case Intrinsic::roundeven: return Op::kRoundEven;
    default: return std::nullopt;
  }
}

/// Only logic takes a bool.
Reg AsInteger(Emission& out, Value* value, bool is_signed) {
  const Reg reg = out.Get(value);
  return value->getType()->isIntegerTy(1) ? out.builder.Resize(reg, ir::Type::kI8, is_signed) : reg;
}

Reg Narrow(Emission& out, Reg value, ir::Type type) {
  if (type != ir::Type::kBool) return out.builder.Resize(value, type, false);
  return out.builder.With(Op::kNe, out.builder.With(Op::kAnd, value, 1), 0);
}

/// True if a few steps of linear arithmetic lead from the integer to an address.
bool IsIndex(const Value& integer, int steps = 4) {
  return any_of(integer.users(), [&](const User* user) {
    if (isa<GEPOperator>(user) || BuiltinOf(user) == Builtin::kSlot) return true;
    const bool is_linear = isa<SExtInst, ZExtInst, OverflowingBinaryOperator, PossiblyDisjointInst>(user);
    return is_linear && steps > 0 && IsIndex(*user, steps - 1);
  });
}

Reg EmitBinary(Emission& out, BinaryOperator& operation) {
  using namespace PatternMatch;
  // LLVM writes the sign extension of a truncation as two shifts, which would hide a linear index.
  Value* source = nullptr;
  if (operation.getType()->isIntegerTy(64) &&
      match(&operation, m_AShr(m_Shl(m_Value(source), m_SpecificInt(32)), m_SpecificInt(32)))) {
    return out.builder.Resize(out.builder.Resize(out.Get(source), ir::Type::kI32, true), ir::Type::kI64,
                              true);
  }
  const Op op = BinaryOp(out, operation.getOpcode());
  if (operation.getType()->isIntegerTy(1) && !operation.isBitwiseLogicOp()) {
    const Reg left = AsInteger(out, operation.getOperand(0), false);
    return Narrow(out, out.builder.Binary(op, left, AsInteger(out, operation.getOperand(1), false)),
                  ir::Type::kBool);
  }
  const Reg left = out.Get(operation.getOperand(0));
  const Reg right = out.Get(operation.getOperand(1));
  // LLVM writes `64 * i + k` with an `or` if k is below 64. One that packs members into a word stays.
  const auto* disjoint = dyn_cast<PossiblyDisjointInst>(&operation);
  if (disjoint != nullptr && disjoint->isDisjoint() && !operation.getType()->isIntegerTy(1) &&
      (isa<Constant>(operation.getOperand(1)) || IsIndex(operation))) {
    return out.Arithmetic(Op::kAdd, left, right, true);
  }
  return out.Arithmetic(op, left, right,
                        isa<OverflowingBinaryOperator>(operation) && operation.hasNoSignedWrap());
}

Reg EmitIntegerComparison(Emission& out, ICmpInst& comparison) {
  CmpInst::Predicate predicate = comparison.getPredicate();
  Value* a = comparison.getOperand(0);
  Value* b = comparison.getOperand(1);
  if (ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate)) {
    predicate = CmpInst::getSwappedPredicate(predicate);
    std::swap(a, b);
  }
  Value* home = out.HomeOf(a) == out.HomeOf(b) ? out.HomeOf(a) : nullptr;
  const bool is_signed = ICmpInst::isSigned(predicate) || home != nullptr;
  const auto get = [&](Value* value) {
    return value->getType()->isPointerTy() ? out.GetIn(value, home) : AsInteger(out, value, is_signed);
  };
  Op op = predicate == CmpInst::ICMP_EQ ? Op::kEq : Op::kNe;
  if (ICmpInst::isLT(predicate)) op = is_signed ? Op::kSLt : Op::kULt;
  if (ICmpInst::isLE(predicate)) op = is_signed ? Op::kSLe : Op::kULe;
  const Reg left = get(a);
  return out.builder.Binary(op, left, get(b));
}

Reg EmitFloatComparison(ir::Builder& builder, CmpInst::Predicate predicate, Reg a, Reg b) {
  const auto both = [&](Op join, Reg first, Op op, Reg left, Reg right) {
    return builder.Binary(join, first, builder.Binary(op, left, right));
  };
  switch (predicate) {
    case CmpInst::FCMP_FALSE: return builder.Bool(false);
    case CmpInst::FCMP_OEQ: return builder.Binary(Op::kFEq, a, b);
    case CmpInst::FCMP_UNE: return builder.Binary(Op::kFNe, a, b);
    case CmpInst::FCMP_OLT: return builder.Binary(Op::kFLt, a, b);
    case CmpInst::FCMP_OLE: return builder.Binary(Op::kFLe, a, b);
    case CmpInst::FCMP_OGT: return builder.Binary(Op::kFLt, b, a);
    case CmpInst::FCMP_OGE: return builder.Binary(Op::kFLe, b, a);
    case CmpInst::FCMP_ONE: return both(Op::kOr, builder.Binary(Op::kFLt, a, b), Op::kFLt, b, a);
    case CmpInst::FCMP_ORD: return both(Op::kAnd, builder.Binary(Op::kFEq, a, a), Op::kFEq, b, b);
    default: return builder.Not(EmitFloatComparison(builder, CmpInst::getInversePredicate(predicate), a, b));
  }
}

Reg EmitCast(Emission& out, CastInst& cast) {
  ir::Builder& builder = out.builder;
  Value* source = cast.getOperand(0);
  const ir::Type type = out.TypeOf(cast.getType());
  const ir::Type integer = type == ir::Type::kBool ? ir::Type::kI8 : type;
  switch (cast.getOpcode()) {
    case Instruction::PtrToInt:
    case Instruction::PtrToAddr:
    case Instruction::IntToPtr:
    case Instruction::Trunc: return Narrow(out, out.GetIn(source, nullptr), type);
    // With no sign bit either extension will do, and signed arithmetic stays linear under this one.
    case Instruction::ZExt:
      return builder.Resize(out.Get(source), type, cast.hasNonNeg() && !source->getType()->isIntegerTy(1));
    case Instruction::SExt: return builder.Resize(out.Get(source), type, true);
    case Instruction::FPToSI:
      return Narrow(out, builder.Emit(Op::kFloatToSigned, integer, {out.Get(source)}), type);
    case Instruction::FPToUI:
      return Narrow(out, builder.Emit(Op::kFloatToUnsigned, integer, {out.Get(source)}), type);
    case Instruction::SIToFP: return builder.Emit(Op::kSignedToFloat, type, {AsInteger(out, source, true)});
    case Instruction::UIToFP:
      return builder.Emit(cast.hasNonNeg() ? Op::kSignedToFloat : Op::kUnsignedToFloat, type,
                          {AsInteger(out, source, false)});
    case Instruction::FPExt:
    case Instruction::FPTrunc: return builder.Emit(Op::kFloatToFloat, type, {out.Get(source)});
    case Instruction::BitCast:
      return out.TypeOf(source->getType()) == type ? out.Get(source)
                                                   : builder.Emit(Op::kBitcast, type, {out.Get(source)});
    default: out.RefuseAsUnsupported();
  }
}

std::int64_t Immediate(Emission& out, const CallInst& call, unsigned index) {
  const std::optional<std::int64_t> value = ConstantOf(call.getArgOperand(index));
  if (!value) out.RefuseAsUnsupported();
  return *value;
}

void EmitFault(Emission& out, CallInst& check) {
  const auto text = [&](unsigned index) {
    return TextOf(check.getArgOperand(index)).value_or("").rtrim('\n').str();
  };
  ir::Site site{static_cast<ir::SiteKind>(Immediate(out, check, kCheckKind)),
                static_cast<int>(Immediate(out, check, kCheckParameter)),
                text(kCheckText).empty() ? text(kCheckOtherText) : text(kCheckText)};
  if (!text(kCheckFile).empty())
    site.location = {text(kCheckFile), static_cast<int>(Immediate(out, check, kCheckLine))};
  const Reg value = out.Get(check.getArgOperand(kCheckValue));
  if (FinalFault(*check.getParent()) == &check) {
    out.builder.Do(Op::kFault, {value}, out.SiteOf(std::move(site)));
  } else {
    out.builder.Do(Op::kCheck, {out.Get(check.getArgOperand(kCheckHolds)), value},
                   out.SiteOf(std::move(site)));
  }
}

void EmitPrint(Emission& out, CallInst& call) {
  ir::Regs operands;
  for (Value* argument : drop_begin(call.args(), kOpFirst + 1)) {
    const Reg reg = out.GetIn(argument, nullptr);
    operands.push_back(argument->getType()->isIntegerTy() ? out.builder.Resize(reg, ir::Type::kI64, true)
                                                          : reg);
  }
  const bool is_error = ConstantOf(call.getArgOperand(kOpA)) == STDERR_FILENO;
  out.builder.Do(Op::kPrint, std::move(operands),
                 out.SiteOf({.kind = is_error ? ir::SiteKind::kErrorPrint : ir::SiteKind::kPrint,
                             .text = TextOf(call.getArgOperand(kOpFirst))->str()}));
}

void EmitOp(Emission& out, CallInst& call) {
  Op op = *OpOf(&call);
  if (op == Op::kPrint) return EmitPrint(out, call);
  std::int64_t a = Immediate(out, call, kOpA);
  const std::int64_t b = Immediate(out, call, kOpB);
  if (ir::Info(op).b == ir::Immediate::kCombiner && call.getArgOperand(kOpFirst)->getType()->isBFloatTy())
    out.Refuse("reduces __bf16 values", "reduce them as float");
  if (op == Op::kReserve) a = out.kernel.AddObject({.kind = ir::ObjectKind::kPrivate, .size = 1});
  if (op == Op::kGroupReduce)
    op = std::array{op, Op::kInclusiveScan, Op::kExclusiveScan}.at(std::exchange(a, 0));
  ir::Regs operands;
  for (Value* argument : drop_begin(call.args(), kOpFirst))
    operands.push_back(op == Op::kBallot ? out.Get(argument) : AsInteger(out, argument, false));
  if (call.getType()->isVoidTy()) return out.builder.Do(op, std::move(operands), a, b);
  const ir::Type type = out.TypeOf(call.getType());
  const bool is_bool = type == ir::Type::kBool;
  const Reg result = out.builder.Emit(op, is_bool ? ir::Type::kI8 : type, std::move(operands), a, b);
  out.Bind(&call, is_bool ? out.builder.With(Op::kNe, result, 0) : result);
}

void EmitCall(Emission& out, CallInst& call) {
  switch (BuiltinOf(&call)) {
    case Builtin::kOp: return EmitOp(out, call);
    case Builtin::kCheck: return EmitFault(out, call);
    case Builtin::kSlot: {
      const Reg flat = out.Get(call.getArgOperand(0));
      return out.Bind(&call, out.Arithmetic(Op::kMul, flat, out.Get(call.getArgOperand(1)), true));
    }
    case Builtin::kStream: out.Refuse("keeps the address of a captured Stream's element", "keep its index");
    case Builtin::kLostCallee:
      return out.builder.Do(Op::kCheck, {out.builder.Bool(false), out.builder.I64(0)},
                            out.SiteOf({.text = "a pointer to no function"}));
    default: break;
  }
  const std::optional<Op> op = IntrinsicOp(call.getIntrinsicID());
  if (!op) out.RefuseAsUnsupported();
  ir::Regs operands;
  const std::size_t count = ir::Info(*op).signature.size() - 2;
  for (unsigned index = 0; index < count; ++index) operands.push_back(out.Get(call.getArgOperand(index)));
  out.Bind(&call, out.builder.Emit(*op, out.TypeOf(call.getType()), std::move(operands)));
}

Reg EmitValue(Emission& out, Instruction& instruction) {
  const auto like = [&](unsigned index) { return out.GetLike(instruction.getOperand(index), &instruction); };
  if (auto* operation = dyn_cast<BinaryOperator>(&instruction)) return EmitBinary(out, *operation);
  if (auto* comparison = dyn_cast<ICmpInst>(&instruction)) return EmitIntegerComparison(out, *comparison);
  if (auto* comparison = dyn_cast<FCmpInst>(&instruction)) {
    const Reg left = like(0);
    return EmitFloatComparison(out.builder, comparison->getPredicate(), left, like(1));
  }
  if (isa<FreezeInst>(instruction)) return like(0);
  const ir::Type type = out.TypeOf(instruction.getType());
  if (isa<SelectInst>(instruction))
    return out.builder.Emit(Op::kSelect, type, {out.Get(instruction.getOperand(0)), like(1), like(2)});
  if (instruction.getOpcode() == Instruction::FNeg) return out.builder.Emit(Op::kFNeg, type, {like(0)});
  out.RefuseAsUnsupported();
}

}  // namespace

void EmitInstruction(Emission& out, Instruction& instruction) {
  out.current = &instruction;
  if (isa<AssumeInst>(instruction) || EmitMemory(out, instruction)) return;
  if (auto* call = dyn_cast<CallInst>(&instruction)) return EmitCall(out, *call);
  if (auto* cast = dyn_cast<CastInst>(&instruction)) return out.BindTagged(cast, EmitCast(out, *cast));
  out.Bind(&instruction, EmitValue(out, instruction));
}

}  // namespace pbricks::frontend
