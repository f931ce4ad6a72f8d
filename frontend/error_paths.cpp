// Before it throws or exits, a program builds a message, which takes strings, streams and files that no
// device has. The blocks from which every path leads to one fault, and which change nothing but temporaries
// and the console, are replaced by that fault. The first literal that they print becomes its text.
#include "frontend/error_paths.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>
#include <unistd.h>

#include "frontend/builtins.hpp"
#include "frontend/checks.hpp"
#include "frontend/prints.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

bool IsConsole(const Value* object) {
  const StringRef name = object->getName();
  return name == "_ZSt4cerr" || name == "_ZSt4clog" || name == "_ZSt4cout";
}

/// Follows calls such as operator<<, which give back their first argument.
bool IsTemporary(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer);
  const auto* call = dyn_cast<CallInst>(object);
  if (call != nullptr && !call->arg_empty() && call->getArgOperand(0)->getType()->isPointerTy()) {
    return IsTemporary(call->getArgOperand(0));
  }
  return isa<AllocaInst>(object) || TextOf(object).has_value() || IsConsole(object);
}

/// The C library's part in reporting an error. The fault's message takes the place of the text.
bool Reports(const CallInst& call) {
  if (OpOf(&call) == ir::Op::kPrint) return ConstantOf(call.getArgOperand(kOpA)) == STDERR_FILENO;
  const StringRef name = call.getCalledOperand()->getName();
  if (name == "fflush" || name == "strerror" || name == "__errno_location") return true;
  const bool formats = name.contains("sprintf") || name.contains("snprintf");
  if (formats || isa<VAStartInst, VAEndInst>(call))
    return !call.arg_empty() && IsTemporary(call.getArgOperand(0));
  return PrintsToStandardError(name, call);
}

/// A check that a message meets when it quotes a position or an element.
bool GuardsIndex(const CallInst& call) {
  if (BuiltinOf(&call) != Builtin::kCheck || isa<Constant>(call.getArgOperand(kCheckHolds))) return false;
  const std::optional<std::int64_t> number = ConstantOf(call.getArgOperand(kCheckKind));
  if (!number) return false;
  const auto kind = static_cast<ir::SiteKind>(*number);
  return ir::IsBoundsCheck(kind) || kind == ir::SiteKind::kRank || kind == ir::SiteKind::kIntOverflow;
}

/// The text in a call that says most about the failure, or null. A caller may make an argument a text.
Value* MessageIn(const CallInst& call) {
  const auto has_words = [](const Value* operand) {
    return isa<Constant>(operand) && count_if(TextOf(operand).value_or(""), isAlpha) > 2;
  };
  const bool takes_text =
      Reports(call) || (call.getCalledOperand()->getName().ends_with("PKc") && call.arg_size() == 2);
  for (Value* operand : drop_begin(call.args(), call.arg_empty() ? 0 : 1)) {
    if (takes_text && isa<Argument>(operand) && operand->getType()->isPointerTy()) return operand;
  }
  const auto* found = find_if(call.args(), has_words);
  return found == call.arg_end() ? nullptr : found->get();
}

/// Drops what leads up to a fault, where nobody could tell that it was skipped.
class Cutter {
 public:
  Cutter(const Unit& unit, const Importer& importer, Function& function)
      : unit_(unit), importer_(importer), function_(function), is_library_(IsLibrary(function)) {}

  void Run() {
    SmallVector<CallInst*> faults;
    for (BasicBlock& block : function_) {
      if (CallInst* fault = FinalFault(block)) faults.push_back(fault);
    }
    if (faults.empty()) return;
    for (ReturnInst* exit : All<ReturnInst>(function_)) {
      for ([[maybe_unused]] BasicBlock* block : inverse_depth_first_ext(exit->getParent(), returning_)) {
      }
    }
    for (CallInst* fault : faults) CutRegion(*fault);
    removeUnreachableBlocks(function_);
    for (BasicBlock& block : function_) {
      if (CallInst* fault = FinalFault(block)) CutBlock(*fault);
    }
  }

 private:
  bool IsLibrary(const Function& function) const {
    const Function* original = importer_.Original(function);
    return original != nullptr && IsLibraryCode(unit_, *original) &&
           !original->getName().contains("7pbricks");
  }

  /// The user's own code may have changed the host on its way to failing, which must be kept.
  bool IsPreparation(const Instruction& instruction) const {
    if (!instruction.mayHaveSideEffects()) return true;
    if (const auto* store = dyn_cast<StoreInst>(&instruction))
      return is_library_ || IsTemporary(store->getPointerOperand());
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr || call->getCalledFunction() == nullptr) return false;
    if (isa<AssumeInst>(call) || Reports(*call) || GuardsIndex(*call)) return true;
    if (!IsLibrary(*call->getCalledFunction()) && !isa<MemIntrinsic>(call)) return false;
    if (is_library_) return true;
    return !call->arg_empty() && call->getArgOperand(0)->getType()->isPointerTy() &&
           IsTemporary(call->getArgOperand(0));
  }

  /// The blocks that only prepare, and from which every path leads to this fault.
  SetVector<BasicBlock*> RegionOf(CallInst& fault) const {
    const auto prepares = [&](const BasicBlock* block) {
      return !returning_.contains(block) &&
             all_of(*block, [&](const Instruction& i) { return &i == &fault || IsPreparation(i); });
    };
    SetVector<BasicBlock*> region;
    if (prepares(fault.getParent())) region.insert(fault.getParent());
    for (std::size_t index = 0; index < region.size(); ++index) {
      for (BasicBlock* from : predecessors(region[index])) {
        if (!region.contains(from) && prepares(from)) region.insert(from);
      }
    }
    const auto leaves = [&](BasicBlock* block) {
      return any_of(successors(block), [&](BasicBlock* next) { return !region.contains(next); });
    };
    for (auto found = find_if(region, leaves); found != region.end(); found = find_if(region, leaves))
      region.erase(found);
    return region;
  }

  /// A library's function that only throws is given its message last.
  Value* MessageArgument() const {
    for (const Argument& argument : reverse(importer_.Original(function_)->args())) {
      if (argument.getType()->isPointerTy() && argument.getDereferenceableBytes() == 0)
        return function_.getArg(argument.getArgNo());
    }
    return nullptr;
  }

  void CutRegion(CallInst& fault) {
    const SetVector<BasicBlock*> region = RegionOf(fault);
    if (region.empty()) return;
    if (!isa<Constant, Argument>(fault.getArgOperand(kCheckText)))
      fault.setArgOperand(kCheckText, Constant::getNullValue(fault.getArgOperand(kCheckText)->getType()));
    if (!all_of(fault.args(), IsaPred<Constant, Argument>)) return;
    if (is_library_ && region.contains(&function_.getEntryBlock())) OfferMessage(fault, MessageArgument());
    for (BasicBlock* block : region) {
      const auto is_outside = [&](BasicBlock* from) { return !region.contains(from); };
      if (block == fault.getParent() || (!block->isEntryBlock() && none_of(predecessors(block), is_outside)))
        continue;
      fault.clone()->insertBefore(block->getTerminator()->getIterator());
      changeToUnreachable(block->getTerminator());
    }
  }

  void CutBlock(CallInst& fault) {
    // What a stream was given first says more than the exception's type does.
    Value* message = nullptr;
    while (Instruction* previous = fault.getPrevNode()) {
      if (!previous->use_empty() || !IsPreparation(*previous)) break;
      Value* text = isa<CallInst>(previous) && BuiltinOf(previous) != Builtin::kCheck
                        ? MessageIn(*cast<CallInst>(previous))
                        : nullptr;
      if (text != nullptr && (message == nullptr || !isa<Argument>(message))) message = text;
      previous->eraseFromParent();
    }
    OfferMessage(fault, message);
  }

  static void OfferMessage(CallInst& fault, Value* message) {
    if (message != nullptr && isa<ConstantPointerNull>(fault.getArgOperand(kCheckText)))
      fault.setArgOperand(kCheckText, message);
  }

  const Unit& unit_;
  const Importer& importer_;
  Function& function_;
  bool is_library_;
  df_iterator_default_set<BasicBlock*> returning_;
};

}  // namespace

void ShortenErrorPaths(const Unit& unit, const Importer& importer, Function& function) {
  Cutter(unit, importer, function).Run();
}

}  // namespace pbricks::frontend
