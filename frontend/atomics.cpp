// Our IR has relaxed atomics and one sequentially consistent fence, from which every order can be made:
//
//   r = atomicrmw add p, v seq_cst     becomes     fence; r = atomic add p, v; fence
#include "frontend/atomics.hpp"

#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Op;

std::optional<ir::Combiner> CombinerOf(AtomicRMWInst::BinOp operation) {
  switch (operation) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub:
    case AtomicRMWInst::FAdd:
    case AtomicRMWInst::FSub: return ir::Combiner::kAdd;
    case AtomicRMWInst::Min: return ir::Combiner::kMin;
    case AtomicRMWInst::Max: return ir::Combiner::kMax;
    case AtomicRMWInst::UMin: return ir::Combiner::kUMin;
    case AtomicRMWInst::UMax: return ir::Combiner::kUMax;
    case AtomicRMWInst::And: return ir::Combiner::kAnd;
    case AtomicRMWInst::Or: return ir::Combiner::kOr;
    case AtomicRMWInst::Xor: return ir::Combiner::kXor;
    case AtomicRMWInst::Xchg: return ir::Combiner::kExchange;
    default: return std::nullopt;
  }
}

bool IsWord(const Type* type) {
  return !type->isVectorTy() &&
         (type->getPrimitiveSizeInBits() == 32 || type->getPrimitiveSizeInBits() == 64);
}

Value* HasSameBits(Builder& builder, Value* a, Value* b) {
  Type* bits = builder.getIntNTy(a->getType()->getPrimitiveSizeInBits());
  return builder.CreateICmpEQ(builder.CreateBitCast(a, bits), builder.CreateBitCast(b, bits));
}

/// For an operation that our IR lacks. The first guess is zero.
Value* Retry(AtomicRMWInst& atomic) {
  BasicBlock* before = atomic.getParent();
  BasicBlock* loop = before->splitBasicBlock(&atomic);
  BasicBlock* after = loop->splitBasicBlock(&atomic);
  Builder builder(loop->getTerminator());
  PHINode* guess = builder.CreatePHI(atomic.getType(), 2);
  Value* old = CreateCompareExchange(
      builder, atomic.getPointerOperand(), guess,
      buildAtomicRMWValue(atomic.getOperation(), builder, guess, atomic.getValOperand()));
  builder.CreateCondBr(HasSameBits(builder, old, guess), after, loop);
  loop->back().eraseFromParent();
  guess->addIncoming(Constant::getNullValue(atomic.getType()), before);
  guess->addIncoming(old, loop);
  return old;
}

void Lower(AtomicRMWInst& atomic) {
  if (!IsWord(atomic.getType())) return;
  const std::optional<ir::Combiner> combiner = CombinerOf(atomic.getOperation());
  if (!combiner) return Replace(atomic, Retry(atomic));
  Builder builder(&atomic);
  Value* value = atomic.getValOperand();
  if (atomic.getOperation() == AtomicRMWInst::Sub) value = builder.CreateNeg(value);
  if (atomic.getOperation() == AtomicRMWInst::FSub) value = builder.CreateFNeg(value);
  Replace(atomic, CreateOp(builder, Op::kAtomic, atomic.getType(), {atomic.getPointerOperand(), value},
                           nullptr, builder.getInt32(static_cast<int>(*combiner))));
}

void Lower(AtomicCmpXchgInst& atomic) {
  Value* expected = atomic.getCompareOperand();
  if (!IsWord(expected->getType())) return;
  Builder builder(&atomic);
  Value* old =
      CreateCompareExchange(builder, atomic.getPointerOperand(), expected, atomic.getNewValOperand());
  Value* pair = builder.CreateInsertValue(PoisonValue::get(atomic.getType()), old, 0);
  Replace(atomic, builder.CreateInsertValue(pair, builder.CreateICmpEQ(old, expected), 1));
}

void CreateFence(Instruction& before, const Instruction& source) {
  Builder builder(&before);
  builder.SetCurrentDebugLocation(source.getDebugLoc());
  CreateOp(builder, Op::kFence, builder.getVoidTy(), {});
}

/// Makes an atomic relaxed, and gives the order that it had.
AtomicOrdering Relax(Instruction& atomic) {
  const auto relax = [](auto& access) {
    const AtomicOrdering order = access.getOrdering();
    access.setOrdering(AtomicOrdering::Monotonic);
    return order;
  };
  if (auto* load = dyn_cast<LoadInst>(&atomic)) return relax(*load);
  if (auto* store = dyn_cast<StoreInst>(&atomic)) return relax(*store);
  if (auto* update = dyn_cast<AtomicRMWInst>(&atomic)) return relax(*update);
  return cast<AtomicCmpXchgInst>(atomic).getMergedOrdering();
}

}  // namespace

Value* CreateCompareExchange(Builder& builder, Value* slot, Value* expected, Value* value) {
  Type* type = value->getType();
  Type* bits = builder.getIntNTy(builder.GetInsertBlock()->getDataLayout().getTypeSizeInBits(type));
  Value* old = CreateOp(
      builder, Op::kCompareExchange, bits,
      {slot, builder.CreateBitOrPointerCast(expected, bits), builder.CreateBitOrPointerCast(value, bits)});
  return builder.CreateBitOrPointerCast(old, type);
}

void LowerAtomics(Function& function) {
  for (Instruction* atomic : All(function)) {
    if (auto* fence = dyn_cast<FenceInst>(atomic)) {
      if (fence->getSyncScopeID() != SyncScope::SingleThread) CreateFence(*fence, *fence);
      fence->eraseFromParent();
    } else if (atomic->isAtomic()) {
      const AtomicOrdering order = Relax(*atomic);
      if (isReleaseOrStronger(order)) CreateFence(*atomic, *atomic);
      if (isAcquireOrStronger(order)) CreateFence(*atomic->getNextNode(), *atomic);
      if (auto* update = dyn_cast<AtomicRMWInst>(atomic)) {
        Lower(*update);
      } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(atomic)) {
        Lower(*exchange);
      }
    }
  }
}

}  // namespace pbricks::frontend
