#include "frontend/flatten.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "frontend/branches.hpp"
#include "frontend/builtins.hpp"
#include "frontend/checks.hpp"
#include "frontend/expand.hpp"
#include "frontend/faults.hpp"
#include "frontend/library_calls.hpp"
#include "frontend/normalize.hpp"
#include "frontend/primitives.hpp"
#include "frontend/recursion.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr int kMaxRounds = 24;
constexpr const char* kPromote = "simplifycfg,sroa<modify-cfg>";
constexpr const char* kSimplify =
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg<switch-range-to-icmp>,sroa<modify-cfg>";

/// Gives all branches one copy of what depends on the position alone, so that stores can merge.
void HoistPositions(Function& function) {
  Instruction* start = &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  SmallPtrSet<const Value*, 16> hoisted;
  const auto is_ready = [&](const Value* operand) {
    return isa<Constant>(operand) || hoisted.contains(operand);
  };
  for (Instruction* instruction : All(function)) {
    const bool is_address = BuiltinOf(instruction) == Builtin::kSlot || isa<GetElementPtrInst>(instruction);
    const bool is_position = OpOf(instruction) && instruction->getNumOperands() == kOpFirst + 1 &&
                             !instruction->mayHaveSideEffects();
    if ((!is_address && !is_position) || !all_of(instruction->operands(), is_ready)) continue;
    hoisted.insert(instruction);
    if (instruction == start) {
      start = start->getNextNode();
    } else {
      instruction->moveBefore(start->getIterator());
    }
  }
}

/// A check names its text and line only by constants. Anything else would keep dead values alive.
void DropUnknownTexts(Function& function, bool all) {
  for (CallInst* check : All<CallInst>(function)) {
    if (BuiltinOf(check) != Builtin::kCheck) continue;
    for (const unsigned index : {kCheckText, kCheckFile, kCheckLine}) {
      Value* operand = check->getArgOperand(index);
      if (isa<Constant>(operand) || (!all && !isa<AllocaInst>(getUnderlyingObject(operand)))) continue;
      check->setArgOperand(index, Constant::getNullValue(operand->getType()));
    }
  }
}

class Flattener {
 public:
  Flattener(Unit& unit, Importer& importer, HostObjects& host, Passes& passes)
      : unit_(unit), importer_(importer), host_(host), passes_(passes) {}

  void Run(Function& original) {
    Function& entry = *importer_.Declare(original);
    unit_.entry = &entry;
    Finish(entry);
    entry.getArg(0)->replaceAllUsesWith(host_.OfParameter(static_cast<int>(unit_.parameters.size()) - 1));
    entry.getArg(1)->replaceAllUsesWith(Constant::getNullValue(entry.getArg(1)->getType()));
    for (int round = 0; round < kMaxRounds && (Improve(entry) || ExpandIndirectCalls(entry)); ++round) {
    }
    LocalizeDepth(unit_);
    DispatchOnParameters(unit_);
    Settle(entry);
    DropUnknownTexts(entry, true);
    HoistPositions(entry);
    passes_.Run(entry, "early-cse<memssa>,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg");
    TidyChecks(entry);
    FormSelects(entry);
    passes_.Run(entry, "simplifycfg,loop-mssa(licm<allowspeculation>)");
    passes_.DeleteIdleLoops(entry);
    passes_.Run(entry, kSimplify);
    TidyChecks(entry);
  }

 private:
  /// Copies a function and inlines what it calls, callees first. A call to a function that is
  /// still in progress stays, so every cycle ends up as calls of one function to itself.
  void Finish(Function& function) {
    in_progress_.insert(&function);
    Prepare(function);
    // Knowing first which calls fail spares us inlining what only prepares for them.
    if (InlineCalls(function, true)) CutFailingPaths(unit_, importer_, function);
    if (InlineCalls(function)) {
      CatchConstantOverruns(unit_, function);
      passes_.Run(function, kPromote);
    }
    host_.DropSizes(function, false);
    DropUnknownTexts(function, false);
    CutFailingPaths(unit_, importer_, function);
    RemoveRecursion(unit_, function);
    in_progress_.erase(&function);
    sizes_[&function] = function.getInstructionCount();
  }

  void Prepare(Function& function) {
    importer_.Define(function);
    RemoveUnwinding(unit_, function);
    host_.MarkReferences(function);
    Normalize(unit_, function);
    CatchConstantOverruns(unit_, function);
    // Nothing that folds may run before the sizes are read from the types.
    passes_.Run(function, "sroa<preserve-cfg>");
    host_.NoteSizes(function, *importer_.Original(function));
    passes_.Run(function, "simplifycfg");
    CutFailingPaths(unit_, importer_, function);
    LowerPrimitives(function);
    ExpandTargetIntrinsics(function);
    LowerLibraryCalls(importer_, function);
  }

  bool InlineCalls(Function& function, bool only_final = false) {
    std::size_t size = function.getInstructionCount();
    bool changed = false;
    // Inlining splits the rest of the block off, which is short when we go backwards.
    std::vector<CallInst*> calls = All<CallInst>(function);
    while (!calls.empty()) {
      CallInst* call = calls.back();
      calls.pop_back();
      Function* callee = call->getCalledFunction();
      if (callee == nullptr || in_progress_.contains(callee) || !importer_.IsVisible(*callee)) continue;
      if (only_final && !isa<UnreachableInst>(call->getNextNode())) continue;
      if (callee->isDeclaration()) Finish(*callee);
      size += sizes_[callee];
      if (size > kMaxInstructions) throw TooLarge(*call);
      InlineFunctionInfo info;
      if (!InlineFunction(*call, info, false, nullptr, false).isSuccess()) continue;
      changed = true;
      for (CallBase* inner : info.InlinedCallSites) calls.push_back(cast<CallInst>(inner));
    }
    return changed;
  }

  static Obstacle TooLarge(const CallInst& call) {
    return {ir::Reach::kSequential,
            "has more than " + std::to_string(kMaxInstructions) + " instructions with its calls inlined",
            "split it into several kernels", call.getDebugLoc()};
  }

  /// Promotes locals and follows references until neither gives the other more to do.
  void Settle(Function& entry) {
    do {
      CatchConstantOverruns(unit_, entry);
      passes_.Run(entry, "sroa<modify-cfg>");
    } while (host_.Resolve());
    host_.DropSizes(entry, true);
    DropUnknownTexts(entry, false);
  }

  /// One round of optimisation. True if it opened the way for another.
  bool Improve(Function& entry) {
    Settle(entry);
    bool changed = Scalarize(passes_, entry);
    SplitOddAccesses(entry);
    passes_.Run(entry, kSimplify);
    TidyChecks(entry);
    changed |= host_.Resolve();
    changed |= LowerLibraryCalls(importer_, entry);
    changed |= InlineCalls(entry);
    return changed || passes_.UnrollSmallLoops(entry);
  }

  /// Compares the callee of each indirect call with every function whose address the kernel takes.
  bool ExpandIndirectCalls(Function& entry) {
    bool changed = false;
    for (CallInst* call : All<CallInst>(entry)) {
      if (!call->isIndirectCall()) continue;
      changed = true;
      for (Function& target : *unit_.module) {
        if (target.getFunctionType() == call->getFunctionType() && target.hasAddressTaken())
          TryTarget(*call, target);
      }
      Builder builder(call);
      Replace(*call, CreateLostCallee(builder, *call));
    }
    if (changed) CutFailingPaths(unit_, importer_, entry);
    return changed;
  }

  static void TryTarget(CallInst& call, Function& target) {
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
  }

  Unit& unit_;
  Importer& importer_;
  HostObjects& host_;
  Passes& passes_;
  SmallPtrSet<const Function*, 16> in_progress_;
  DenseMap<const Function*, std::size_t> sizes_;
};

}  // namespace

void Flatten(Unit& unit, Importer& importer, HostObjects& host, Passes& passes, Function& entry) {
  Flattener(unit, importer, host, passes).Run(entry);
}

}  // namespace pbricks::frontend
