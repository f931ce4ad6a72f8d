#include "frontend/float_atomics.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <atomic>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// `fetch_add` and `fetch_sub` also take an order, and give the old value. `+=` and `-=` give the new one.
void ReplaceLoop(CallInst& call, bool adds) {
  IRBuilder<> builder(&call);
  Value* operand = call.getArgOperand(1);
  const auto update = [&](AtomicOrdering order) {
    return builder.CreateAtomicRMW(adds ? AtomicRMWInst::FAdd : AtomicRMWInst::FSub, call.getArgOperand(0),
                                   operand, MaybeAlign(), order);
  };
  if (call.arg_size() == 2) {
    Value* old = update(AtomicOrdering::SequentiallyConsistent);
    return Replace(call, adds ? builder.CreateFAdd(old, operand) : builder.CreateFSub(old, operand));
  }
  static_assert(static_cast<int>(std::memory_order_relaxed) == 0);
  Instruction* relaxed = nullptr;
  Instruction* ordered = nullptr;
  SplitBlockAndInsertIfThenElse(builder.CreateIsNull(call.getArgOperand(2)), &call, &relaxed, &ordered);
  PHINode* old = IRBuilder<>(&call).CreatePHI(call.getType(), 2);
  for (Instruction* end : {relaxed, ordered}) {
    builder.SetInsertPoint(end);
    old->addIncoming(
        update(end == relaxed ? AtomicOrdering::Monotonic : AtomicOrdering::SequentiallyConsistent),
        end->getParent());
  }
  Replace(call, old);
}

}  // namespace

void ReplaceFloatAtomicLoops(const Importer& importer, Function& function) {
  for (Instruction* instruction : All(function)) {
    auto* call = dyn_cast<CallInst>(instruction);
    const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    const Function* original = callee != nullptr ? importer.Original(*callee) : nullptr;
    StringRef name = original != nullptr ? original->getName() : "";
    if (!name.consume_front("_ZNSt13__atomic_impl15__")) continue;
    if (!call->getType()->isFloatTy() && !call->getType()->isDoubleTy()) continue;
    const bool adds = name.starts_with("fetch_add_flt") || name.starts_with("add_fetch_flt");
    if (adds || name.starts_with("fetch_sub_flt") || name.starts_with("sub_fetch_flt"))
      ReplaceLoop(*call, adds);
  }
}

}  // namespace pbricks::frontend
