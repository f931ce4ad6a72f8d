// The race check sees that an element takes a reference to a slot, but not what it does with it. So each
// atomic operation in a kernel's native code gets a call in front:
//
//   atomicrmw add ptr %slot, i32 1      =>      call void NoteAtomic(ptr %slot)
//                                               atomicrmw add ptr %slot, i32 1
//
// The rest of the program may use the same functions, as std::atomic_ref's, and must not pay for that. So the
// kernel gets private copies of the functions on its way to an atomic.
#include "frontend/atomic_notes.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "frontend/source.hpp"
#include "ir/kernel.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// detail::NoteAtomic(const void*)
constexpr StringRef kNoteAtomic = "_ZN7pbricks6detail4abi210NoteAtomicEPKv";

using Functions = SetVector<Function*>;

/// A call that takes the address for atomic use: one of libatomic, or the constructor of an atomic_ref.
Value* AtomicArgument(const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  if (callee == nullptr || call.arg_size() < 2) return nullptr;
  const StringRef name = callee->getName();
  if (name.starts_with("__atomic_"))
    return call.getArgOperand(call.getArgOperand(0)->getType()->isPointerTy() ? 0 : 1);
  const bool constructs = name.contains("10atomic_refI") && ReadableName(name).ends_with("::atomic_ref");
  return constructs ? call.getArgOperand(1) : nullptr;
}

/// The address that the instruction uses atomically, unless it cannot be a slot's.
Value* AtomicAddress(Instruction& instruction) {
  Value* address = nullptr;
  if (const auto* call = dyn_cast<CallBase>(&instruction)) {
    address = AtomicArgument(*call);
  } else if (instruction.isAtomic() && !isa<FenceInst>(instruction)) {
    address = instruction.getOperand(isa<StoreInst>(instruction) ? 1 : 0);
  }
  const bool may_be_slot = address != nullptr &&
                           address->getType() == PointerType::getUnqual(address->getContext()) &&
                           !isa<GlobalValue, AllocaInst>(getUnderlyingObject(address));
  return may_be_slot ? address : nullptr;
}

/// The callee, if this module's body of it is the one that runs and is no primitive of ours.
Function* KnownCallee(Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  const bool is_known = callee != nullptr && !callee->isDeclaration() && !callee->isInterposable();
  return is_known && PrimitiveName(callee).empty() ? callee : nullptr;
}

/// The entries of kernels that have a parameter which the race check watches.
Functions FindWatchedEntries(Module& module) {
  Functions entries;
  for (Function& declare : module) {
    if (PrimitiveName(&declare) != "Declare") continue;
    for (User* user : declare.users()) {
      auto* call = dyn_cast<CallBase>(user);
      const auto* kind = call != nullptr ? dyn_cast<ConstantInt>(call->getArgOperand(1)) : nullptr;
      if (kind == nullptr || !(kind->equalsInt(static_cast<int>(ir::ParameterKind::kScatter)) ||
                               kind->equalsInt(static_cast<int>(ir::ParameterKind::kGroupArray))))
        continue;
      // The entry calls a helper for each parameter, which calls the primitive.
      for (User* caller : call->getFunction()->users()) {
        if (auto* site = dyn_cast<CallBase>(caller)) entries.insert(site->getFunction());
      }
    }
  }
  return entries;
}

/// Of the functions that the entries call, at any depth, those from which an atomic operation is reached.
Functions FindWaysToAtomics(const Functions& entries) {
  Functions reached = entries;
  Functions ways;
  DenseMap<Function*, SmallVector<Function*>> callers;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    Function* function = reached[next];
    for (Instruction& instruction : instructions(function)) {
      if (AtomicAddress(instruction) != nullptr) ways.insert(function);
      if (Function* callee = KnownCallee(instruction)) {
        reached.insert(callee);
        callers[callee].push_back(function);
      }
    }
  }
  for (std::size_t next = 0; next < ways.size(); ++next) ways.insert_range(callers.lookup(ways[next]));
  return ways;
}

Function* CopyPrivately(Function& function) {
  ValueToValueMapTy mapping;
  Function* copy = CloneFunction(&function, mapping);
  copy->setLinkage(GlobalValue::InternalLinkage);
  copy->setComdat(nullptr);
  return copy;
}

}  // namespace

bool AddAtomicNotes(Module& module) {
  const Functions entries = FindWatchedEntries(module);
  const Functions ways = FindWaysToAtomics(entries);
  if (ways.empty()) return false;
  DenseMap<Function*, Function*> copies;
  for (Function* function : ways)
    copies[function] = entries.contains(function) ? function : CopyPrivately(*function);
  LLVMContext& context = module.getContext();
  const FunctionCallee note =
      module.getOrInsertFunction(kNoteAtomic, Type::getVoidTy(context), PointerType::getUnqual(context));
  for (Function* function : ways) {
    for (Instruction& instruction : instructions(copies[function])) {
      if (Value* address = AtomicAddress(instruction))
        IRBuilder<>(&instruction).CreateCall(note, address)->setDoesNotThrow();
      if (Function* copy = copies.lookup(KnownCallee(instruction)))
        cast<CallBase>(instruction).setCalledOperand(copy);
    }
  }
  return true;
}

}  // namespace pbricks::frontend
