#include "frontend/normalize.hpp"

#include "frontend/builtins.hpp"
#include "frontend/host_options.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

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
               load->getType() == value->getType() && load->hasOneUse() && load->getNextNode() == choice &&
               choice->getCondition() == load) {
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
  for (CallInst* call : All<CallInst>(function)) CopyArgumentsByValue(unit, *call);
  GuardDivisions(function);
  RemoveHostOptions(function);
  ThreadCleanups(function);
  SkipStaticInitializers(unit, function);
}

}  // namespace pbricks::frontend
