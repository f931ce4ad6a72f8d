#include "frontend/faults.hpp"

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

bool IsThrown(const CallInst& allocation) {
  return none_of(allocation.users(), [](const User* user) {
    const auto* call = dyn_cast<CallInst>(user);
    return call != nullptr && call->getCalledOperand()->getName() == "__cxa_init_primary_exception";
  });
}

/// A function of the C or C++ library that ends the program.
bool EndsProgram(StringRef name) {
  return is_contained<std::initializer_list<StringRef>>(
      {"abort", "exit", "_exit", "_Exit", "quick_exit", "err", "errx", "_ZSt9terminatev", "__chk_fail"},
      name);
}

std::optional<Check> FailureOf(CallInst& call) {
  const StringRef name = call.getCalledOperand()->getName();
  Builder builder(&call);
  const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
  if (name == "__cxa_allocate_exception" && IsThrown(call)) {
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
  if (name.starts_with("_ZN7pbricks6detail10RefuseAxis"))
    return Check{.kind = ir::SiteKind::kThrow, .text = CreateText(builder, "the shape has no such axis")};
  if (name.starts_with("_ZN7pbricks6detail13RefuseLengths")) {
    return Check{.kind = ir::SiteKind::kThrow,
                 .text = CreateText(builder, "the shape has a negative length or too many elements")};
  }
  if (name == "llvm.trap" || name == "llvm.debugtrap" || name == "llvm.ubsantrap")
    return Check{.other_text = CreateText(builder, "a trap")};
  if (name == "__ubsan_handle_builtin_unreachable" || name == "__ubsan_handle_missing_return")
    return Check{.text = CreateText(builder, "code with undefined behaviour")};
  if (name == "__cxa_pure_virtual") return Check{.text = CreateText(builder, "a pure virtual function")};
  if (name.starts_with("_ZNK11__gnu_debug16_Error_formatter8_M_error"))
    return Check{.kind = ir::SiteKind::kAssert,
                 .text = CreateText(builder, "a check of libstdc++'s debug mode")};
  if (EndsProgram(name)) return Check{.other_text = CreateText(builder, ReadableName(name))};
  return std::nullopt;
}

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

/// The text in a call that says most about the failure, or null. A caller may make an argument a text.
Value* MessageIn(const CallInst& call) {
  const auto has_words = [](const Value* operand) {
    return isa<Constant>(operand) && count_if(TextOf(operand).value_or(""), isAlpha) > 2;
  };
  const bool is_print =
      Reports(call) || (!call.arg_empty() && call.arg_size() <= 2 && IsTemporary(call.getArgOperand(0)));
  for (Value* operand : drop_begin(call.args(), call.arg_empty() ? 0 : 1)) {
    if (is_print && isa<Argument>(operand) && operand->getType()->isPointerTy()) return operand;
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
    if (isa<AssumeInst>(call) || Reports(*call)) return true;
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
      Value* text = isa<CallInst>(previous) ? MessageIn(*cast<CallInst>(previous)) : nullptr;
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
  Cutter(unit, importer, function).Run();
}

}  // namespace pbricks::frontend
