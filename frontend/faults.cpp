#include "frontend/faults.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

bool CarriesOn(BasicBlock* pad) {
  if (pad->getLandingPadInst()->getNumClauses() == 0) return false;
  return any_of(depth_first(pad),
                [](const BasicBlock* block) { return isa<ReturnInst>(block->getTerminator()); });
}

std::string ThrownType(const CallInst& allocation) {
  for (const User* user : allocation.users()) {
    const auto* call = dyn_cast<CallInst>(user);
    if (call == nullptr || call->getCalledOperand()->getName() != "__cxa_throw") continue;
    const std::string symbol = ReadableName(call->getArgOperand(1)->getName());
    StringRef type = symbol;
    if (type.consume_front("typeinfo for ")) return type.str();
  }
  return "an exception";
}

/// The first string that goes into making the exception, or else a pointer that a caller may make one.
Value* ThrownMessage(CallInst& allocation) {
  Value* passed = nullptr;
  for (BasicBlock* block : depth_first(allocation.getParent())) {
    const auto begin = block == allocation.getParent() ? allocation.getIterator() : block->begin();
    for (Instruction& instruction : make_range(begin, block->end())) {
      auto* call = dyn_cast<CallInst>(&instruction);
      if (call == nullptr || BuiltinOf(call) != Builtin::kNone) continue;
      for (Value* argument : call->args()) {
        if (!TextOf(argument).value_or("").empty()) return argument;
        if (passed == nullptr && isa<Argument>(argument) && argument->getType()->isPointerTy())
          passed = argument;
      }
    }
  }
  return passed;
}

/// libstdc++'s messages quote values, which we do not have: "__n (which is %zu) >= ...".
std::string WithoutPlaceholders(StringRef format) {
  std::string text;
  while (!format.empty()) {
    const auto [before, after] = format.split(" (which is %zu)");
    text += before;
    format = after;
  }
  return text;
}

std::optional<Check> FailureOf(CallInst& call) {
  const StringRef name = call.getCalledOperand()->getName();
  Builder builder(&call);
  const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
  if (name == "__cxa_allocate_exception") {
    return Check{.kind = ir::SiteKind::kThrow,
                 .text = ThrownMessage(call),
                 .other_text = CreateText(builder, ThrownType(call))};
  }
  if (name == "__assert_fail") return Check{.kind = ir::SiteKind::kAssert, .text = argument(0)};
  if (name.contains("__glibcxx_assert_fail"))
    return Check{.kind = ir::SiteKind::kAssert, .text = argument(3)};
  if (name.starts_with("_ZSt") && name.contains("__throw_") && call.getCalledFunction() != nullptr) {
    const auto message = call.arg_empty() ? std::nullopt : TextOf(argument(0));
    const std::string type = "std::" + StringRef(ReadableName(name)).split("__throw_").second.str();
    return Check{.kind = ir::SiteKind::kThrow,
                 .text = CreateText(builder, message ? WithoutPlaceholders(*message) : type)};
  }
  if (name == "__cxa_bad_cast" || name == "__cxa_bad_typeid" || name == "__cxa_throw_bad_array_new_length") {
    return Check{.kind = ir::SiteKind::kThrow,
                 .text = CreateText(builder, "std::" + name.substr(name.find("bad")).str())};
  }
  if (name == "llvm.trap" || name == "llvm.debugtrap") return Check{.text = CreateText(builder, "a trap")};
  if (name == "__cxa_pure_virtual") return Check{.text = CreateText(builder, "a pure virtual function")};
  if (name == "abort" || name == "_ZSt9terminatev")
    return Check{.text = CreateText(builder, ReadableName(name))};
  return std::nullopt;
}

/// Follows calls such as operator<<, which give back their first argument.
bool IsTemporary(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer);
  const auto* call = dyn_cast<CallInst>(object);
  if (call != nullptr && !call->arg_empty() && call->getArgOperand(0)->getType()->isPointerTy()) {
    return IsTemporary(call->getArgOperand(0));
  }
  return isa<AllocaInst>(object) || TextOf(object).has_value();
}

/// Whether nobody could tell that the instruction was skipped, given that a fault follows.
bool IsPreparation(const Unit& unit, const Importer& importer, const Instruction& instruction) {
  if (!instruction.use_empty()) return false;
  if (!instruction.mayHaveSideEffects()) return true;
  if (const auto* store = dyn_cast<StoreInst>(&instruction)) return IsTemporary(store->getPointerOperand());
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr || call->getCalledFunction() == nullptr) return false;
  const Function* original = importer.Original(*call->getCalledFunction());
  const bool is_library =
      original != nullptr && IsLibraryCode(unit, *original) && !original->getName().contains("7pbricks");
  if (!is_library && !isa<MemIntrinsic>(call)) return false;
  return !call->arg_empty() && call->getArgOperand(0)->getType()->isPointerTy() &&
         IsTemporary(call->getArgOperand(0));
}

/// The check that ends a block, if it is a fault.
CallInst* FinalFault(BasicBlock& block) {
  Instruction* last = block.getTerminator()->getPrevNode();
  if (!isa<UnreachableInst>(block.getTerminator()) || last == nullptr || BuiltinOf(last) != Builtin::kCheck)
    return nullptr;
  return ConstantOf(last->getOperand(kCheckHolds)) == 0 ? cast<CallInst>(last) : nullptr;
}

void DropPreparation(const Unit& unit, const Importer& importer, CallInst& fault) {
  // What a stream was given first says more than the exception's type does.
  Value* message = nullptr;
  while (Instruction* previous = fault.getPrevNode()) {
    if (!IsPreparation(unit, importer, *previous)) break;
    for (Value* operand : previous->operands()) {
      if (isa<CallInst>(previous) && isa<Constant>(operand) && !TextOf(operand).value_or("").empty())
        message = operand;
    }
    previous->eraseFromParent();
  }
  if (message != nullptr && isa<ConstantPointerNull>(fault.getArgOperand(kCheckText)))
    fault.setArgOperand(kCheckText, message);
}

std::optional<std::int64_t> SizeOfArray(const Unit& unit, const Value* object) {
  if (const auto* local = dyn_cast<AllocaInst>(object)) {
    const auto size = local->getAllocationSize(unit.Layout());
    return size ? std::optional<std::int64_t>(size->getFixedValue()) : std::nullopt;
  }
  const auto* table = dyn_cast<GlobalVariable>(object);
  if (table == nullptr || !table->hasInitializer()) return std::nullopt;
  return unit.Layout().getTypeAllocSize(table->getValueType()).getFixedValue();
}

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

void RemoveUnwinding(Unit& unit, Function& function) {
  DenseMap<BasicBlock*, bool> handlers;
  const std::vector<InvokeInst*> invokes = All<InvokeInst>(function);
  for (InvokeInst* invoke : invokes) {
    const auto [handler, is_new] = handlers.try_emplace(invoke->getUnwindDest());
    if (is_new) handler->second = CarriesOn(handler->first);
    if (!handler->second) continue;
    Builder builder(invoke);
    CreateObstacle(
        builder, unit,
        {ir::Reach::kSequential, "catches an exception", "test for the failure before it is thrown"});
  }
  for (InvokeInst* invoke : invokes) changeToCall(invoke);
  removeUnreachableBlocks(function);
}

void CutFailingPaths(const Unit& unit, const Importer& importer, Function& function) {
  for (BasicBlock& block : function) {
    for (Instruction& instruction : block) {
      auto* call = dyn_cast<CallInst>(&instruction);
      const std::optional<Check> failure = call == nullptr ? std::nullopt : FailureOf(*call);
      if (!failure) continue;
      CreateFault(*call, *failure, call->getDebugLoc());
      break;
    }
  }
  removeUnreachableBlocks(function);
  for (BasicBlock& block : function) {
    if (CallInst* fault = FinalFault(block)) DropPreparation(unit, importer, *fault);
  }
}

void CatchConstantOverruns(const Unit& unit, Function& function) {
  for (Instruction* access : All(function)) {
    Value* pointer = getLoadStorePointerOperand(access);
    if (pointer == nullptr) continue;
    const auto [base, offset] = StripOffset(pointer, unit.Layout());
    const std::optional<std::int64_t> size = SizeOfArray(unit, base);
    const std::int64_t width = unit.Layout().getTypeStoreSize(getLoadStoreType(access));
    // An access that starts inside may be the ABI's way of moving a struct of an odd size.
    if (!size || width == 0 || (offset >= 0 && offset < *size)) continue;
    Builder builder(access);
    CreateCheck(builder, {.kind = ir::SiteKind::kOffset,
                          .value = builder.getInt64(offset),
                          .text = CreateText(builder, DescribeArray(*base, *size))});
    Replace(*access, isa<LoadInst>(access) ? Constant::getNullValue(access->getType()) : nullptr);
  }
}

void TidyChecks(Function& function) {
  for (BasicBlock& block : function) {
    CallInst* fault = FinalFault(block);
    if (fault != nullptr && fault == &block.front()) MergeIntoPredecessors(*fault);
  }
  removeUnreachableBlocks(function);
  DropRepeatedChecks(function);
}

std::string DescribeArray(const Value& object, std::int64_t size) {
  return (isa<AllocaInst>(object) ? "a local array of " : "a table of ") + std::to_string(size) + " bytes";
}

}  // namespace pbricks::frontend
