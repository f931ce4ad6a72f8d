#include "frontend/source.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Support/Path.h>

#include <cstdlib>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

std::string FullPath(const DIScope& scope) {
  if (sys::path::is_absolute(scope.getFilename()) || scope.getDirectory().empty())
    return scope.getFilename().str();
  return (scope.getDirectory() + "/" + scope.getFilename()).str();
}

/// Clang moves what a path shares with the working directory into the directory, however little.
std::string ShownPath(const DILocalScope& scope) {
  const DICompileUnit* unit = scope.getSubprogram()->getUnit();
  const bool is_relative = unit != nullptr && unit->getDirectory() == scope.getDirectory();
  return is_relative ? scope.getFilename().str() : FullPath(scope);
}

bool IsLibraryScope(const Unit& unit, const DIScope& scope) {
  const std::string full = FullPath(scope);
  const StringRef path = full;
  if (!unit.header_folder.empty() && path.starts_with(unit.header_folder)) return true;
  // A cross build has these folders inside its sysroot.
  return path.contains("/usr/include/") || path.contains("/usr/local/include/") ||
         path.starts_with("/usr/lib") || path.contains("/include/c++/") || path.contains("/lib/clang/");
}

std::vector<const CallBase*> DirectCalls(const Function& function) {
  std::vector<const CallBase*> calls;
  for (const Instruction& instruction : instructions(function)) {
    const auto* call = dyn_cast<CallBase>(&instruction);
    if (call != nullptr && call->getCalledFunction() != nullptr) calls.push_back(call);
  }
  return calls;
}

void ReadDeclarations(const Function& function, Unit& unit) {
  for (const CallBase* call : DirectCalls(function)) {
    const Function& callee = *call->getCalledFunction();
    if (callee.getName().contains("16DeclareParameter")) ReadDeclarations(callee, unit);
    unit.is_loop |= PrimitiveName(&callee) == "DeclareLoop";
    unit.is_boxed |= PrimitiveName(&callee) == "DeclareBoxed";
    if (PrimitiveName(&callee) != "Declare") continue;
    const auto argument = [&](unsigned index) { return ConstantOf(call->getArgOperand(index)).value(); };
    unit.parameters.push_back({static_cast<ir::ParameterKind>(argument(1)), argument(2)});
    unit.alignments.push_back(argument(3));
    const std::string declarer = ReadableName(function.getName());
    unit.reduced_types.push_back(StringRef(declarer).split("::Reduce<").second.split(',').first.str());
  }
}

/// The last function that `function` calls and the user wrote, looking through our wrappers.
const Function* FindUserFunction(const Unit& unit, const Function& function, int depth) {
  const std::vector<const CallBase*> calls = DirectCalls(function);
  for (const CallBase* call : reverse(calls)) {
    const Function* callee = call->getCalledFunction();
    if (callee->getSubprogram() == nullptr) continue;
    if (!IsLibraryCode(unit, *callee)) return callee;
    if (depth == 0 || !callee->getSubprogram()->getName().starts_with("operator()")) continue;
    const Function* inner = FindUserFunction(unit, *callee, depth - 1);
    return inner != nullptr ? inner : callee;
  }
  return nullptr;
}

}  // namespace

bool IsLibraryCode(const Unit& unit, const Function& function) {
  // Whether a mere declaration has a place depends on the options.
  const DISubprogram* subprogram = function.getSubprogram();
  if (subprogram != nullptr && subprogram->isDefinition()) return IsLibraryScope(unit, *subprogram);
  const StringRef name = function.getName();
  StringRef scope = name;
  if (!scope.consume_front("_ZNK") && !scope.consume_front("_ZN")) return name.starts_with("_ZSt");
  return scope.starts_with("S") || scope.starts_with("9__gnu_cxx") || scope.starts_with("11__gnu_debug");
}

ir::Location UserLocation(const Unit& unit, const DebugLoc& location) {
  ir::Location innermost;
  for (const DILocation* frame = location.get(); frame != nullptr; frame = frame->getInlinedAt()) {
    const unsigned line =
        frame->getLine() != 0 ? frame->getLine() : frame->getScope()->getSubprogram()->getLine();
    ir::Location place{ShownPath(*frame->getScope()), static_cast<int>(line)};
    if (!IsLibraryScope(unit, *frame->getScope())) return place;
    if (innermost.line == 0) innermost = std::move(place);
  }
  return innermost;
}

std::string ReadableName(StringRef symbol) {
  const std::string mangled = symbol.str();
  ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(mangled.c_str()) || !demangler.isFunction()) return demangle(mangled);
  const std::unique_ptr<char, decltype(&std::free)> name(demangler.getFunctionName(nullptr, nullptr),
                                                         &std::free);
  return name == nullptr ? mangled : name.get();
}

StringRef PrimitiveName(const Value* callee) {
  StringRef name = callee->getName();
  unsigned length = 0;
  if (!isa<Function>(callee) || !name.consume_front("_ZN7pbricks")) return {};
  // An inline namespace may lie between.
  const StringRef scope = "6detail9primitive";
  const std::size_t at = name.take_front(48).find(scope);
  if (at == StringRef::npos) return {};
  name = name.drop_front(at + scope.size());
  return name.consumeInteger(10, length) ? StringRef() : name.take_front(length);
}

void ReadSignature(const Function& entry, Unit& unit, ir::Kernel& kernel) {
  if (const DISubprogram* subprogram = entry.getSubprogram()) {
    const std::string path = FullPath(*subprogram);
    unit.header_folder = sys::path::parent_path(sys::path::parent_path(path)).str() + "/";
  }
  ReadDeclarations(entry, unit);
  kernel.parameters = unit.parameters;
  kernel.name = "kernel";
  if (const Function* user = FindUserFunction(unit, entry, 4)) {
    const std::string name = ReadableName(user->getName());
    StringRef trimmed = name;
    trimmed.consume_back("::operator()");
    kernel.name = trimmed.str();
    kernel.location = {ShownPath(*user->getSubprogram()), static_cast<int>(user->getSubprogram()->getLine())};
  }
}

}  // namespace pbricks::frontend
