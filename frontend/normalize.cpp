#include "frontend/normalize.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

bool IsSanitizerHandler(const BasicBlock* block) {
  return any_of(*block, [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallBase>(&instruction);
    if (call == nullptr) return false;
    const StringRef name = call->getCalledOperand()->getName();
    return name.starts_with("__ubsan_handle_") || name == "llvm.ubsantrap";
  });
}

void SkipSanitizerChecks(Function& function) {
  for (BranchInst* branch : All<BranchInst>(function)) {
    if (!branch->isConditional()) continue;
    for (const unsigned side : {0U, 1U}) {
      if (!IsSanitizerHandler(branch->getSuccessor(side))) continue;
      branch->setCondition(ConstantInt::getBool(function.getContext(), side == 1));
    }
  }
  removeUnreachableBlocks(function);
}

/// An assembler statement without instructions only hides a value from the optimiser.
void RemoveEmptyAssembly(CallInst& call) {
  const StringRef text = StringRef(cast<InlineAsm>(call.getCalledOperand())->getAsmString()).trim();
  if (!text.empty() && (!text.starts_with("#") || text.contains('\n'))) return;
  if (call.getType()->isVoidTy()) return Replace(call, nullptr);
  if (call.arg_size() == 1 && call.getArgOperand(0)->getType() == call.getType())
    Replace(call, call.getArgOperand(0));
}

void RemoveHint(CallInst& call) {
  if (call.isInlineAsm()) return RemoveEmptyAssembly(call);
  const StringRef name = call.getCalledOperand()->getName();
  if (name.starts_with("llvm.instrprof.") || name.starts_with("__sanitizer_")) return Replace(call, nullptr);
  // The constructors and destructor of std::allocator<char> are empty, and only libstdc++ has them.
  if (name.starts_with("_ZNSaIcEC") || name.starts_with("_ZNSaIcED")) return Replace(call, nullptr);
  switch (call.getIntrinsicID()) {
    case Intrinsic::assume:
    case Intrinsic::lifetime_start:
    case Intrinsic::lifetime_end:
    case Intrinsic::invariant_start:
    case Intrinsic::invariant_end:
    case Intrinsic::experimental_noalias_scope_decl:
    case Intrinsic::fake_use:
    case Intrinsic::prefetch:
    case Intrinsic::var_annotation:
      return Replace(call, call.getType()->isVoidTy() ? nullptr : PoisonValue::get(call.getType()));
    case Intrinsic::expect:
    case Intrinsic::expect_with_probability:
    case Intrinsic::launder_invariant_group:
    case Intrinsic::strip_invariant_group:
    case Intrinsic::arithmetic_fence:
    case Intrinsic::ptr_annotation: return Replace(call, call.getArgOperand(0));
    case Intrinsic::is_constant: return Replace(call, ConstantInt::getFalse(call.getType()));
    case Intrinsic::objectsize:
      return Replace(call,
                     ConstantInt::getSigned(call.getType(), ConstantOf(call.getArgOperand(1)) == 0 ? -1 : 0));
    default: break;
  }
}

/// Where control ends up from `block` while `slot` holds `value`, passing only blocks that do nothing else.
BasicBlock* FollowCleanup(BasicBlock* block, const Value* slot, const ConstantInt* value) {
  constexpr int kMaxScopes = 64;
  BasicBlock* decided = nullptr;
  for (int step = 0; step < kMaxScopes; ++step) {
    const auto* load = dyn_cast<LoadInst>(&block->front());
    const auto* choice = dyn_cast<SwitchInst>(block->getTerminator());
    if (isa<BranchInst>(block->front()) && block->getSingleSuccessor() != nullptr) {
      block = block->getSingleSuccessor();
    } else if (load != nullptr && choice != nullptr && load->getPointerOperand() == slot &&
               load->hasOneUse() && load->getNextNode() == choice && choice->getCondition() == load) {
      block = const_cast<BasicBlock*>(choice->findCaseValue(value)->getCaseSuccessor());
      if (isa<PHINode>(block->front())) break;
      decided = block;
    } else {
      break;
    }
  }
  return decided;
}

/// When it optimises, Clang routes every jump out of a scope through a switch, to end lifetimes.
void ThreadCleanups(Function& function) {
  for (BranchInst* branch : All<BranchInst>(function)) {
    auto* store = dyn_cast_or_null<StoreInst>(branch->getPrevNode());
    if (branch->isConditional() || store == nullptr || !isa<AllocaInst>(store->getPointerOperand())) continue;
    const auto* value = dyn_cast<ConstantInt>(store->getValueOperand());
    if (value == nullptr) continue;
    if (BasicBlock* target = FollowCleanup(branch->getSuccessor(0), store->getPointerOperand(), value)) {
      branch->setSuccessor(0, target);
    }
  }
}

/// The compiler makes a static local's one initialisation safe, so it counts as no write.
void SkipStaticInitializers(Unit& unit, Function& function) {
  for (CallInst* call : All<CallInst>(function)) {
    if (call->getCalledOperand()->getName() != "__cxa_guard_acquire") continue;
    Builder builder(call);
    CreateObstacle(builder, unit,
                   {ir::Reach::kNative, "has a static variable that is initialised at run time",
                    "make it constexpr, or capture it"});
    Replace(*call, builder.getInt32(0));
  }
}

void CopyArgumentsByValue(const Unit& unit, CallInst& call) {
  for (unsigned index = 0; index < call.arg_size(); ++index) {
    if (!call.isByValArgument(index)) continue;
    Type* type = call.getParamByValType(index);
    const Align alignment = call.getParamAlign(index).valueOrOne();
    AllocaInst* copy = CreateLocal(*call.getFunction(), type, alignment);
    Builder(&call).CreateMemCpy(copy, alignment, call.getArgOperand(index),
                                unit.Layout().getABITypeAlign(type),
                                unit.Layout().getTypeAllocSize(type).getFixedValue());
    call.setArgOperand(index, copy);
  }
}

void StripOptions(Instruction& instruction) {
  instruction.dropUnknownNonDebugMetadata({LLVMContext::MD_loop, LLVMContext::MD_dereferenceable});
  if (isa<FPMathOperator>(instruction)) instruction.copyFastMathFlags(FastMathFlags());
  if (auto* load = dyn_cast<LoadInst>(&instruction)) load->setVolatile(false);
  if (auto* store = dyn_cast<StoreInst>(&instruction)) store->setVolatile(false);
  if (auto* memory = dyn_cast<MemIntrinsic>(&instruction)) {
    memory->setVolatile(ConstantInt::getFalse(instruction.getContext()));
  } else if (auto* call = dyn_cast<CallInst>(&instruction); call != nullptr && !call->isInlineAsm()) {
    call->setAttributes({});
    call->setCallingConv(CallingConv::C);
    call->setTailCallKind(CallInst::TCK_None);
  }
}

void GuardDivision(Builder& builder, Value* dividend, Value* divisor, bool is_signed) {
  Value* holds = builder.CreateIsNotNull(divisor);
  const auto* constant = dyn_cast<ConstantInt>(divisor);
  if (is_signed && (constant == nullptr || constant->isMinusOne())) {
    const APInt lowest = APInt::getSignedMinValue(divisor->getType()->getIntegerBitWidth());
    Value* not_lowest = builder.CreateICmpNE(dividend, builder.getInt(lowest));
    Value* not_minus_one = builder.CreateICmpNE(divisor, Constant::getAllOnesValue(divisor->getType()));
    holds = builder.CreateAnd(holds, builder.CreateOr(not_lowest, not_minus_one));
  }
  if (holds != builder.getTrue()) CreateCheck(builder, {ir::SiteKind::kDivision, holds, divisor});
}

void GuardDivisions(Function& function) {
  for (BinaryOperator* division : All<BinaryOperator>(function)) {
    if (!division->isIntDivRem()) continue;
    Builder builder(division);
    Value* dividend = division->getOperand(0);
    Value* divisor = division->getOperand(1);
    const bool is_signed =
        division->getOpcode() == Instruction::SDiv || division->getOpcode() == Instruction::SRem;
    const auto* vector = dyn_cast<FixedVectorType>(division->getType());
    if (vector == nullptr) GuardDivision(builder, dividend, divisor, is_signed);
    for (unsigned lane = 0; vector != nullptr && lane < vector->getNumElements(); ++lane) {
      Value* element = builder.CreateExtractElement(dividend, lane);
      GuardDivision(builder, element, builder.CreateExtractElement(divisor, lane), is_signed);
    }
  }
}

}  // namespace

void Normalize(Unit& unit, Function& function) {
  for (CallInst* call : All<CallInst>(function)) RemoveHint(*call);
  GuardDivisions(function);
  SkipSanitizerChecks(function);
  ThreadCleanups(function);
  SkipStaticInitializers(unit, function);
  for (CallInst* call : All<CallInst>(function)) CopyArgumentsByValue(unit, *call);
  for (Instruction& instruction : instructions(function)) StripOptions(instruction);
}

}  // namespace pbricks::frontend
