#include "frontend/flatten.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "frontend/atomics.hpp"
#include "frontend/bounds.hpp"
#include "frontend/branches.hpp"
#include "frontend/builtins.hpp"
#include "frontend/checks.hpp"
#include "frontend/containers.hpp"
#include "frontend/expand.hpp"
#include "frontend/faults.hpp"
#include "frontend/float_atomics.hpp"
#include "frontend/indirect_calls.hpp"
#include "frontend/library_calls.hpp"
#include "frontend/loop_primitives.hpp"
#include "frontend/normalize.hpp"
#include "frontend/primitives.hpp"
#include "frontend/recursion.hpp"
#include "frontend/variable_arrays.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr int kMaxRounds = 48;
/// Each round of indirect calls goes one level deeper, and recursion through a pointer would never end.
constexpr int kMaxIndirectLevels = 12;
constexpr std::size_t kMaxIndirectGrowth = 20'000;
/// Inlining callees first copies the end of a chain once for every link, so longer chains go into the entry.
constexpr int kMaxInlinedHeight = 48;
/// Finish recurses on Clang's stack.
constexpr std::size_t kMaxCallDepth = 4096;
constexpr const char* kPromote = "sroa<modify-cfg>";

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
    Optimize(entry);
    LocalizeDepth(unit_);
    DispatchOnParameters(unit_);
    Settle(entry);
    DropUnknownTexts(entry, true);
    HoistPositions(entry);
    passes_.Run(entry, "early-cse<memssa>");
    passes_.Combine(entry);
    passes_.Run(entry, "dse,adce,simplifycfg");
    TidyChecks(entry);
    FormSelects(entry);
    passes_.Run(entry, "simplifycfg");
    passes_.RunOnLoops(entry, "loop-mssa(licm<allowspeculation>)");
    passes_.DeleteIdleLoops(entry);
    Simplify(entry);
    FixBoundedLengths(unit_);
  }

 private:
  /// What is known of a function whose calls have been inlined.
  struct Finished {
    std::size_t size = 0;
    int height = 0;  ///< The longest chain of calls that went into it.
    /// It calls no function that was in progress, so it is part of no cycle that is still to be removed.
    bool is_closed = true;
  };

  /// Copies a function and inlines what it calls, callees first. A call to a function that is
  /// still in progress stays, so every cycle ends up as calls of one function to itself.
  void Finish(Function& function) {
    in_progress_.insert(&function);
    Prepare(function);
    // Knowing first which calls fail spares us inlining what only prepares for them.
    if (InlineCalls(function, true)) CutFailingPaths(unit_, importer_, function);
    if (InlineCalls(function)) {
      CheckBounds(function);
      passes_.Run(function, "simplifycfg");
      PromoteLocals(passes_, function, kPromote);
    }
    FixConstantLengths(function);
    host_.DropSizes(function, false);
    DropUnknownTexts(function, false);
    CutFailingPaths(unit_, importer_, function);
    RemoveRecursion(unit_, function);
    in_progress_.erase(&function);
    finished_[&function].size = function.getInstructionCount();
    finished_[&function].is_closed = none_of(All<CallInst>(function), [&](const CallInst* call) {
      const auto callee = finished_.find(call->getCalledFunction());
      return in_progress_.contains(call->getCalledFunction()) ||
             (callee != finished_.end() && !callee->second.is_closed);
    });
  }

  void Prepare(Function& function) {
    importer_.Define(function);
    RemoveUnwinding(unit_, function);
    host_.MarkReferences(function);
    Normalize(unit_, function);
    ClampLengths(function);
    // Nothing that folds may run before the sizes are read from the types.
    PromoteLocals(passes_, function, "sroa<preserve-cfg>");
    host_.NoteSizes(function, *importer_.Original(function));
    CheckContainers(unit_, importer_, function);
    ReplaceFloatAtomicLoops(importer_, function);
    LowerLoopPrimitives(unit_, function);
    passes_.Run(function, "simplifycfg");
    CutFailingPaths(unit_, importer_, function);
    LowerPrimitives(function);
    LowerAtomics(function);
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
      if (only_final && !NeverReturns(*call)) continue;
      if (callee->isDeclaration()) {
        if (in_progress_.size() >= kMaxCallDepth) throw TooDeep(*call);
        Finish(*callee);
      }
      const Finished inner = finished_[callee];
      if (ReadsVariableArguments(*callee)) continue;
      if (inner.height >= kMaxInlinedHeight && inner.is_closed && &function != unit_.entry) continue;
      finished_[&function].height = std::max(finished_[&function].height, inner.height + 1);
      size += inner.size;
      if (size > kMaxInstructions) throw TooLarge(*call);
      InlineFunctionInfo info;
      if (!InlineFunction(*call, info, false, nullptr, false).isSuccess()) continue;
      changed = true;
      for (CallBase* site : info.InlinedCallSites) calls.push_back(cast<CallInst>(site));
    }
    return changed;
  }

  /// Few programs mark their error routines [[noreturn]].
  bool NeverReturns(const CallInst& call) const {
    const auto returns = [](const BasicBlock& block) { return isa<ReturnInst>(block.getTerminator()); };
    const Function& original = *importer_.Original(*call.getCalledFunction());
    return isa<UnreachableInst>(call.getNextNode()) || (!original.empty() && none_of(original, returns));
  }

  static Obstacle TooLarge(const CallInst& call) {
    return {ir::Reach::kSequential,
            "has more than " + std::to_string(kMaxInstructions) + " instructions with its calls inlined",
            "split it into several kernels", call.getDebugLoc()};
  }

  static Obstacle TooDeep(const CallInst& call) {
    return {ir::Reach::kSequential, "nests calls more than " + std::to_string(kMaxCallDepth) + " deep",
            "write the chain as a loop", call.getDebugLoc()};
  }

  /// Promotes locals and follows references until neither gives the other more to do.
  void Settle(Function& entry) {
    do {
      PromoteLocals(passes_, entry, kPromote);
    } while (host_.Resolve());
    host_.DropSizes(entry, true);
    DropUnknownTexts(entry, false);
  }

  void Simplify(Function& entry) {
    passes_.Run(entry, "early-cse<memssa>");
    CheckBounds(entry);
    passes_.Combine(entry);
    passes_.Run(entry, "simplifycfg<switch-range-to-icmp>");
    PromoteLocals(passes_, entry, kPromote);
    TidyChecks(entry);
  }

  /// One round of optimisation. True if it opened the way for another.
  bool Improve(Function& entry) {
    Settle(entry);
    bool changed = Scalarize(passes_, entry);
    SplitOddAccesses(entry);
    Simplify(entry);
    changed |= FixConstantLengths(entry);
    changed |= host_.Resolve();
    changed |= LowerLibraryCalls(importer_, entry);
    changed |= InlineCalls(entry);
    return changed || passes_.UnrollSmallLoops(entry);
  }

  void ImproveFully(Function& entry) {
    for (int round = 0; round < kMaxRounds && Improve(entry); ++round) {
    }
  }

  /// Indirect calls stay, and keep the kernel on the host, unless all their targets were found.
  void Optimize(Function& entry) {
    ImproveFully(entry);
    std::size_t limit = kMaxInstructions;
    for (int level = 0; TryIndirectCalls(unit_, importer_); ++level) {
      CutFailingPaths(unit_, importer_, entry);
      ImproveFully(entry);
      if (level == kMaxIndirectLevels || entry.getInstructionCount() > limit) return;
      if (level == 0) limit = entry.getInstructionCount() + kMaxIndirectGrowth;
    }
    if (GiveUpIndirectCalls(unit_)) ImproveFully(entry);
  }

  Unit& unit_;
  Importer& importer_;
  HostObjects& host_;
  Passes& passes_;
  SmallPtrSet<const Function*, 16> in_progress_;
  DenseMap<const Function*, Finished> finished_;
};

}  // namespace

void Flatten(Unit& unit, Importer& importer, HostObjects& host, Passes& passes, Function& entry) {
  Flattener(unit, importer, host, passes).Run(entry);
}

}  // namespace pbricks::frontend
