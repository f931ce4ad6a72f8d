#include "frontend/checks.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

void MergeIntoPredecessors(CallInst& fault) {
  BasicBlock* block = fault.getParent();
  for (BasicBlock* from : SmallVector<BasicBlock*>(predecessors(block))) {
    auto* branch = dyn_cast<BranchInst>(from->getTerminator());
    if (branch == nullptr || !branch->isConditional() || branch->getSuccessor(0) == branch->getSuccessor(1))
      continue;
    Builder builder(branch);
    const bool fails_if_true = branch->getSuccessor(0) == block;
    Instruction* check = fault.clone();
    check->setOperand(kCheckHolds,
                      fails_if_true ? builder.CreateNot(branch->getCondition()) : branch->getCondition());
    check->insertBefore(branch->getIterator());
    builder.CreateBr(branch->getSuccessor(fails_if_true ? 1 : 0))
        ->copyMetadata(*branch, {LLVMContext::MD_loop});
    branch->eraseFromParent();
  }
}

void DropRepeatedChecks(Function& function) {
  const DominatorTree tree(function);
  // In depth-first order, a check that does not dominate this one dominates no later one.
  DenseMap<std::pair<const Value*, int>, const Instruction*> latest;
  for (const auto* node : depth_first(tree.getRootNode())) {
    for (Instruction& check : make_early_inc_range(*node->getBlock())) {
      if (BuiltinOf(&check) != Builtin::kCheck) continue;
      const Value* holds = check.getOperand(kCheckHolds);
      // Bounds checks can be turned off, so one cannot stand in for a check of another kind.
      const bool is_bounds =
          ir::IsBoundsCheck(static_cast<ir::SiteKind>(ConstantOf(check.getOperand(kCheckKind)).value_or(0)));
      const Instruction*& earlier = latest[{holds, is_bounds ? 1 : 0}];
      const bool is_repeated = earlier != nullptr && !isa<Constant>(holds) &&
                               tree.dominates(earlier->getParent(), check.getParent());
      if (is_repeated || ConstantOf(holds) == -1) {
        check.eraseFromParent();
      } else {
        earlier = &check;
      }
    }
  }
}

}  // namespace

CallInst* FinalFault(BasicBlock& block) {
  Instruction* last = block.getTerminator()->getPrevNode();
  if (!isa<UnreachableInst>(block.getTerminator()) || last == nullptr || BuiltinOf(last) != Builtin::kCheck)
    return nullptr;
  return ConstantOf(last->getOperand(kCheckHolds)) == 0 ? cast<CallInst>(last) : nullptr;
}

void TidyChecks(Function& function) {
  for (BasicBlock& block : function) {
    CallInst* fault = FinalFault(block);
    if (fault != nullptr && fault == &block.front()) MergeIntoPredecessors(*fault);
  }
  removeUnreachableBlocks(function);
  DropRepeatedChecks(function);
}

}  // namespace pbricks::frontend
