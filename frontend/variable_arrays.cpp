// A device lays out an element's memory before the launch, so each local needs a size and must exist
// only once. An array in a loop exists once if its scope ends before the next trip, which LLVM shows by
// restoring the stack. Memory from alloca lasts until its function returns, and may not.
#include "frontend/variable_arrays.hpp"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"
#include "ir/passes/array_sizes.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// An array whose bound is larger is sized at each launch, so that it takes no more than it needs.
constexpr std::uint64_t kMaxFixedBytes = 4096;

std::vector<AllocaInst*> VariableArrays(Function& function) {
  std::vector<AllocaInst*> locals = All<AllocaInst>(function);
  std::erase_if(locals, std::mem_fn(&AllocaInst::isStaticAlloca));
  return locals;
}

bool Frees(const Instruction& instruction, const AllocaInst& local, const DominatorTree& tree) {
  const auto* restore = dyn_cast<IntrinsicInst>(&instruction);
  if (restore == nullptr || restore->getIntrinsicID() != Intrinsic::stackrestore) return false;
  const auto* save = dyn_cast<IntrinsicInst>(restore->getArgOperand(0));
  return save != nullptr && tree.dominates(save, &local);
}

/// Whether every way from the allocation back to itself frees it.
bool ExistsOnce(const AllocaInst& local, const DominatorTree& tree) {
  SmallVector<const Instruction*> pending{local.getNextNode()};
  SmallPtrSet<const BasicBlock*, 16> seen;
  while (!pending.empty()) {
    const Instruction* at = pending.pop_back_val();
    while (at != &local && !at->isTerminator() && !Frees(*at, local, tree)) at = at->getNextNode();
    if (at == &local) return false;
    if (!at->isTerminator()) continue;
    for (const BasicBlock* next : successors(at)) {
      if (seen.insert(next).second) pending.push_back(&next->front());
    }
  }
  return true;
}

void Fix(AllocaInst& local, std::uint64_t length) {
  Replace(local, CreateLocal(*local.getFunction(), ArrayType::get(local.getAllocatedType(), length),
                             local.getAlign()));
}

void DropScopes(Function& function) {
  for (IntrinsicInst* call : All<IntrinsicInst>(function)) {
    if (call->getIntrinsicID() == Intrinsic::stacksave || call->getIntrinsicID() == Intrinsic::stackrestore)
      Replace(*call, call->getType()->isVoidTy() ? nullptr : PoisonValue::get(call->getType()));
  }
}

/// Tells LLVM's analyses what the checks that always run have established, such as an assert.
std::vector<Instruction*> AssumeChecks(Function& function) {
  std::vector<Instruction*> assumptions;
  for (CallInst* check : All<CallInst>(function)) {
    if (BuiltinOf(check) != Builtin::kCheck || isa<Constant>(check->getArgOperand(kCheckHolds))) continue;
    const auto kind = static_cast<ir::SiteKind>(ConstantOf(check->getArgOperand(kCheckKind)).value_or(0));
    if (!ir::IsBoundsCheck(kind))
      assumptions.push_back(
          Builder(check->getNextNode()).CreateAssumption(check->getArgOperand(kCheckHolds)));
  }
  return assumptions;
}

/// The greatest length of each array.
std::vector<APInt> Bounds(Function& function, ArrayRef<AllocaInst*> locals) {
  const std::vector<Instruction*> assumptions = AssumeChecks(function);
  std::vector<APInt> bounds;
  {
    AssumptionCache cache(function);
    LazyValueInfo ranges(&cache, &function.getDataLayout());
    for (AllocaInst* local : locals)
      bounds.push_back(ranges.getConstantRange(local->getArraySize(), local, true).getUnsignedMax());
  }
  for (Instruction* assumption : assumptions) assumption->eraseFromParent();
  return bounds;
}

}  // namespace

void ClampLengths(Function& function) {
  for (AllocaInst* local : VariableArrays(function)) {
    Value* length = local->getArraySize();
    // Clang widens an `int` length as if it were unsigned.
    if (auto* wide = dyn_cast<ZExtInst>(length); wide != nullptr && wide->getSrcTy()->isIntegerTy(32))
      length = wide->getOperand(0);
    Builder builder(local);
    length =
        builder.CreateBinaryIntrinsic(Intrinsic::smax, length, Constant::getNullValue(length->getType()));
    local->setOperand(0, builder.CreateZExt(length, local->getArraySize()->getType()));
  }
}

bool FixConstantLengths(Function& function) {
  const std::vector<AllocaInst*> locals = VariableArrays(function);
  if (locals.empty()) return false;
  const DominatorTree tree(function);
  bool changed = false;
  for (AllocaInst* local : locals) {
    const std::int64_t length = ConstantOf(local->getArraySize()).value_or(-1);
    if (length < 0 || !ExistsOnce(*local, tree)) continue;
    Fix(*local, length);
    changed = true;
  }
  if (VariableArrays(function).empty()) DropScopes(function);
  return changed;
}

void FixBoundedLengths(Unit& unit) {
  Function& function = *unit.entry;
  const std::vector<AllocaInst*> locals = VariableArrays(function);
  unit.has_variable_arrays = !locals.empty();
  if (!locals.empty()) {
    const DominatorTree tree(function);
    const std::vector<APInt> bounds = Bounds(function, locals);
    for (const auto [local, bound] : zip(locals, bounds)) {
      const std::uint64_t size = function.getDataLayout().getTypeAllocSize(local->getAllocatedType());
      Builder builder(local);
      if (!ExistsOnce(*local, tree)) {
        CreateObstacle(builder, unit,
                       {.what = "calls alloca in a loop", .remedy = "declare an array in the loop's body"});
      } else if (bound.ule(kMaxFixedBytes / std::max<std::uint64_t>(size, 1))) {
        Fix(*local, bound.getZExtValue());
      } else if (bound.ule(ir::kMaxPrivateBytes)) {
        // The launch may know better, but our own ranges cannot derive all that LLVM's can.
        Value* length = local->getArraySize();
        local->setOperand(0, builder.CreateBinaryIntrinsic(Intrinsic::umin, length, builder.getInt(bound)));
      }
    }
  }
  DropScopes(function);
}

bool LeaveHeapToLaunch(const Unit& unit) {
  if (!unit.has_variable_arrays) return false;
  const auto uses_heap = [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    return call != nullptr &&
           is_contained<std::initializer_list<StringRef>>(
               {"malloc", "aligned_alloc", "posix_memalign", "free"}, call->getCalledOperand()->getName());
  };
  bool changed = false;
  for (BasicBlock& block : *unit.entry) {
    const auto call = find_if(block, uses_heap);
    if (call == block.end()) continue;
    Builder builder(&*call);
    CreateOp(builder, ir::Op::kReserve, builder.getVoidTy(), {builder.getInt64(ir::kMaxPrivateBytes + 1)});
    CreateFault(*call, {.text = CreateText(builder, "an allocation")}, call->getDebugLoc());
    changed = true;
  }
  removeUnreachableBlocks(*unit.entry);
  return changed;
}

}  // namespace pbricks::frontend
