#include "frontend/passes.hpp"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include <map>
#include <stdexcept>

#include "frontend/branches.hpp"
#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// The time that LLVM takes to count the trips of loops grows with the square of their number.
constexpr std::size_t kManyLoops = 64;
constexpr std::size_t kSizeOfBoundsCheck = 3;

bool ExitsAtConstant(const Loop& loop) {
  const auto* exit = dyn_cast<BranchInst>(loop.getHeader()->getTerminator());
  const auto* test =
      exit != nullptr && exit->isConditional() ? dyn_cast<ICmpInst>(exit->getCondition()) : nullptr;
  const auto* counter = test != nullptr ? dyn_cast<PHINode>(test->getOperand(0)) : nullptr;
  return counter != nullptr && isa<Constant>(test->getOperand(1)) &&
         any_of(counter->operands(), IsaPred<Constant>);
}

bool IsArrayCheck(const Instruction& instruction) {
  return BuiltinOf(&instruction) == Builtin::kCheck &&
         ConstantOf(instruction.getOperand(kCheckKind)) == static_cast<int>(ir::SiteKind::kOffset);
}

/// Without the checks of its arrays, which unrolling settles.
std::size_t SizeOf(const Loop& loop) {
  std::size_t size = 0;
  std::size_t of_checks = 0;
  for (const BasicBlock* block : loop.blocks()) {
    size += block->size();
    of_checks += kSizeOfBoundsCheck * count_if(*block, IsArrayCheck);
  }
  return size - std::min(of_checks, size / 2);
}

bool IndexesLocalArray(const Loop& loop) {
  return any_of(loop.blocks(), [&](const BasicBlock* block) {
    return any_of(*block, [&](const Instruction& instruction) {
      const Value* pointer = getLoadStorePointerOperand(&instruction);
      if (pointer == nullptr || loop.isLoopInvariant(pointer)) return false;
      SmallVector<const Value*> objects;
      getUnderlyingObjects(pointer, objects);
      return isa<AllocaInst>(objects.front());
    });
  });
}

bool UsesLongDouble(const Loop& loop) {
  return any_of(loop.blocks(), [](const BasicBlock* block) {
    return any_of(*block, [](const Instruction& instruction) { return IsLongDouble(instruction.getType()); });
  });
}

/// How many copies of the body replace the loop, or 0 to keep it.
unsigned UnrollCount(const Loop& loop, ScalarEvolution& evolution) {
  SmallVector<BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  const auto counted = [&](BasicBlock* block) {
    return evolution.getSmallConstantTripCount(&loop, block) != 0;
  };
  if (!loop.isLoopSimplifyForm() || none_of(exiting, counted)) return 0;

  const std::size_t count = evolution.getSmallConstantMaxTripCount(&loop);
  const std::size_t size = SizeOf(loop);
  // The header runs once more than the body.
  const auto within = [&](std::size_t trips, std::size_t budget) {
    return count <= trips + 1 && (count - 1) * size <= budget;
  };
  // A hint against unrolling is ignored, since -O1 puts one on every loop.
  if (hasUnrollTransformation(&loop) == TM_ForcedByUser) return within(1024, 16384) ? count : 0;
  // <random> scales by powers that it builds up in long double, and unrolling makes them constants.
  if (within(1, kMaxInstructions) || (within(4, kMaxInstructions / 8) && UsesLongDouble(loop))) return count;
  if (!loop.isInnermost()) return 0;
  // An array whose indices all become constants moves into registers.
  return within(16, 512) || (within(32, 2048) && IndexesLocalArray(loop)) ? count : 0;
}

}  // namespace

struct Passes::State {
  explicit State(const Module& module) : library(module.getTargetTriple()) {}

  TargetLibraryInfoImpl library;
  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  std::map<std::string, FunctionPassManager> pipelines;
};

Passes::Passes(const Module& module) : state_(std::make_unique<State>(module)) {
  State& state = *state_;
  state.library.disableAllFunctions();
  state.functions.registerPass([&] { return TargetLibraryAnalysis(state.library); });
  state.builder.registerModuleAnalyses(state.modules);
  state.builder.registerFunctionAnalyses(state.functions);
  state.builder.registerLoopAnalyses(state.loops);
  state.builder.crossRegisterProxies(state.loops, state.functions, state.components, state.modules);
}

Passes::~Passes() = default;

void Passes::Run(Function& function, const std::string& pipeline) {
  const auto [entry, is_new] = state_->pipelines.try_emplace(pipeline);
  if (is_new) {
    if (Error error = state_->builder.parsePassPipeline(entry->second, pipeline)) {
      throw std::logic_error(toString(std::move(error)));
    }
  }
  entry->second.run(function, state_->functions);
  // Our own edits do not say what they invalidate.
  state_->functions.invalidate(function, PreservedAnalyses::none());
  state_->functions.clear(function, function.getName());
}

void Passes::Combine(Function& function) {
  for (FCmpInst* test : All<FCmpInst>(function)) {
    if (!test->isEquality() || test->getOperand(0) == test->getOperand(1)) continue;
    for (Use& operand : test->operands()) {
      if (!isa<Constant>(operand)) operand = Builder(test).CreateArithmeticFence(operand, operand->getType());
    }
  }
  Run(function, "instcombine<no-verify-fixpoint>");
  for (CallInst* call : All<CallInst>(function)) {
    if (call->getIntrinsicID() == Intrinsic::arithmetic_fence) Replace(*call, call->getArgOperand(0));
  }
}

void Passes::RunOnLoops(Function& function, const std::string& pipeline) {
  JoinBackEdges(function);
  Run(function, "loop-simplify," + pipeline);
}

void Passes::DeleteIdleLoops(Function& function) {
  const bool is_cheap = LoopInfo(DominatorTree(function)).getLoopsInPreorder().size() <= kManyLoops;
  if (is_cheap) RunOnLoops(function, "loop(loop-deletion)");
}

bool Passes::UnrollSmallLoops(Function& function) {
  RunOnLoops(function, "lcssa");
  FunctionAnalysisManager& analyses = state_->functions;
  auto& loops = analyses.getResult<LoopAnalysis>(function);
  auto& evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);
  const SmallVector<Loop*, 4> order = loops.getLoopsInPreorder();
  std::size_t size = function.getInstructionCount();
  // The size of a loop around an unrolled one is known only once that has been simplified.
  SmallPtrSet<const Loop*, 8> postponed;
  bool changed = false;
  for (Loop* loop : reverse(order)) {
    if (postponed.contains(loop) || (order.size() > kManyLoops && !ExitsAtConstant(*loop))) continue;
    UnrollLoopOptions options{};
    options.Count = UnrollCount(*loop, evolution);
    if (options.Count == 0 || size + options.Count * SizeOf(*loop) > kMaxInstructions / 2) continue;
    size += options.Count * SizeOf(*loop);
    for (const Loop* outer = loop; outer != nullptr; outer = outer->getParentLoop()) postponed.insert(outer);
    changed |=
        UnrollLoop(loop, options, &loops, &evolution, &analyses.getResult<DominatorTreeAnalysis>(function),
                   &analyses.getResult<AssumptionAnalysis>(function),
                   &analyses.getResult<TargetIRAnalysis>(function),
                   &analyses.getResult<OptimizationRemarkEmitterAnalysis>(function),
                   true) != LoopUnrollResult::Unmodified;
  }
  analyses.clear(function, function.getName());
  return changed;
}

}  // namespace pbricks::frontend
