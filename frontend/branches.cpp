#include "frontend/branches.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr unsigned kMaxArm = 8;
constexpr unsigned kMaxChainedCases = 4;

bool IsCheap(const Instruction& instruction) {
  const std::optional<ir::Op> op = OpOf(&instruction);
  if (op == ir::Op::kMath1 || op == ir::Op::kMath2 || instruction.getOpcode() == Instruction::FDiv)
    return false;
  const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  if (intrinsic != nullptr && intrinsic->getIntrinsicID() == Intrinsic::sqrt) return false;
  return isSafeToSpeculativelyExecute(&instruction);
}

bool IsShortArm(const BasicBlock& block) {
  const auto body = make_range(block.begin(), block.getTerminator()->getIterator());
  return block.getSinglePredecessor() != nullptr && block.getSingleSuccessor() != nullptr &&
         hasNItemsOrLess(body, kMaxArm) && all_of(body, IsCheap);
}

void TryFormSelects(BranchInst& branch) {
  BasicBlock* head = branch.getParent();
  // On each side, the block that jumps to the join.
  std::array<BasicBlock*, 2> last{};
  std::array<BasicBlock*, 2> joins{};
  for (const unsigned side : {0U, 1U}) {
    BasicBlock* next = branch.getSuccessor(side);
    last[side] = IsShortArm(*next) ? next : head;
    joins[side] = last[side] == head ? next : next->getSingleSuccessor();
  }
  if (joins[0] != joins[1] || last[0] == last[1]) return;
  for (BasicBlock* arm : last) {
    while (arm != head && !arm->front().isTerminator()) {
      arm->front().dropUBImplyingAttrsAndMetadata();
      arm->front().moveBefore(branch.getIterator());
    }
  }
  Builder builder(&branch);
  for (PHINode& phi : joins[0]->phis()) {
    Value* yes = phi.getIncomingValueForBlock(last[0]);
    Value* no = phi.getIncomingValueForBlock(last[1]);
    Value* chosen = yes == no ? yes : builder.CreateSelect(branch.getCondition(), yes, no);
    if (is_contained(last, head)) phi.removeIncomingValue(head, false);
    phi.addIncoming(chosen, head);
  }
  builder.CreateBr(joins[0]);
  branch.eraseFromParent();
  for (BasicBlock* arm : last) {
    if (arm != head) DeleteDeadBlock(arm);
  }
  MergeBlockIntoPredecessor(joins[0]);
}

}  // namespace

void FormSelects(Function& function) {
  // Inner branches come first, and may leave an arm of an outer one.
  std::vector<BranchInst*> branches;
  for (BasicBlock* block : post_order(&function)) {
    auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    if (branch != nullptr && branch->isConditional()) branches.push_back(branch);
  }
  for (BranchInst* branch : branches) TryFormSelects(*branch);
}

void JoinBackEdges(Function& function) {
  const LoopInfo loops{DominatorTree(function)};
  std::vector<std::pair<BasicBlock*, SmallVector<BasicBlock*>>> found;
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    SmallVector<BasicBlock*> latches;
    loop->getLoopLatches(latches);
    if (latches.size() > 1) found.emplace_back(loop->getHeader(), std::move(latches));
  }
  for (const auto& [header, latches] : found) {
    const auto has_hints = [](const BasicBlock* latch) {
      return latch->getTerminator()->hasMetadata(LLVMContext::MD_loop);
    };
    const auto* hinted = find_if(latches, has_hints);
    BasicBlock* joined = SplitBlockPredecessors(header, latches, "");
    if (hinted != latches.end())
      joined->getTerminator()->copyMetadata(*(*hinted)->getTerminator(), {LLVMContext::MD_loop});
  }
}

void ChainSmallSwitches(Function& function) {
  for (SwitchInst* choice : All<SwitchInst>(function)) {
    if (choice->getNumCases() > kMaxChainedCases) continue;
    while (choice->getNumCases() > 0) {
      BasicBlock* head = choice->getParent();
      BasicBlock* rest = head->splitBasicBlock(choice);
      BasicBlock* target = choice->case_begin()->getCaseSuccessor();
      Builder builder(head->getTerminator());
      builder.CreateCondBr(builder.CreateICmpEQ(choice->getCondition(), choice->case_begin()->getCaseValue()),
                           target, rest);
      head->getTerminator()->eraseFromParent();
      for (PHINode& phi : target->phis()) phi.setIncomingBlock(phi.getBasicBlockIndex(rest), head);
      choice->removeCase(choice->case_begin());
    }
    Builder(choice).CreateBr(choice->getDefaultDest());
    choice->eraseFromParent();
  }
}

}  // namespace pbricks::frontend
