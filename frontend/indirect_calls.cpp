// Devices need no indirect calls when every function that a pointer can hold is known:
//
//   r = (*p)(x)     becomes     r = p == &F ? F(x) : (*p)(x)
//
// The analysis that finds F treats the remaining indirect calls as never made. That holds once every
// function that it finds has been tried, and until then it can only find too few.
#include "frontend/indirect_calls.hpp"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "frontend/builtins.hpp"
#include "frontend/externals.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// Lists the functions that the way to a call has ruled out. Copies of the call keep it.
constexpr StringRef kTried = "pb.tried";

std::vector<CallInst*> IndirectCalls(Function& function) {
  std::vector<CallInst*> calls = All<CallInst>(function);
  std::erase_if(calls, [](const CallInst* call) { return !call->isIndirectCall(); });
  return calls;
}

bool TryTarget(CallInst& call, Function& target) {
  SmallVector<Metadata*> tried;
  if (const MDNode* list = call.getMetadata(kTried)) append_range(tried, list->operands());
  if (is_contained(tried, ValueAsMetadata::get(&target))) return false;
  tried.push_back(ValueAsMetadata::get(&target));
  call.setMetadata(kTried, MDNode::get(call.getContext(), tried));

  Instruction* match = nullptr;
  Instruction* other = nullptr;
  SplitBlockAndInsertIfThenElse(Builder(&call).CreateICmpEQ(call.getCalledOperand(), &target),
                                call.getIterator(), &match, &other);
  auto* direct = cast<CallInst>(call.clone());
  direct->setCalledFunction(&target);
  direct->insertBefore(match->getIterator());
  if (!call.getType()->isVoidTy()) {
    PHINode* result = Builder(&call).CreatePHI(call.getType(), 2);
    call.replaceAllUsesWith(result);
    result->addIncoming(direct, match->getParent());
    result->addIncoming(&call, other->getParent());
  }
  call.moveBefore(other->getIterator());
  return true;
}

}  // namespace

bool TryIndirectCalls(const Unit& unit, const Importer& importer) {
  const std::vector<CallInst*> calls = IndirectCalls(*unit.entry);
  if (calls.empty()) return false;
  PointsTo points_to(unit, [&](const CallBase& call) {
    return call.isIndirectCall() ? Callee::kIgnored : ClassifyCallee(importer, call);
  });
  std::vector<std::pair<CallInst*, Function*>> candidates;
  for (CallInst* call : calls) {
    for (Value* object : points_to.Of(call->getCalledOperand()).objects) {
      auto* target = dyn_cast<Function>(object);
      if (target != nullptr && target->getFunctionType() == call->getFunctionType())
        candidates.emplace_back(call, target);
    }
  }
  bool changed = false;
  for (const auto& [call, target] : candidates) changed |= TryTarget(*call, *target);
  return changed;
}

bool GiveUpIndirectCalls(const Unit& unit) {
  const std::vector<CallInst*> calls = IndirectCalls(*unit.entry);
  for (CallInst* call : calls) {
    Builder builder(call);
    CreateLostCallee(builder, call->getCalledOperand());
    Replace(*call, call->use_empty() ? nullptr : PoisonValue::get(call->getType()));
  }
  return !calls.empty();
}

}  // namespace pbricks::frontend
