#include "frontend/faults.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"
#include "frontend/error_paths.hpp"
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
  ShortenErrorPaths(unit, importer, function);
}

}  // namespace pbricks::frontend
