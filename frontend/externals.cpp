#include "frontend/externals.hpp"

#include <llvm/Support/Regex.h>

#include "frontend/builtins.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Reach;

bool IsAnyOf(std::initializer_list<StringRef> names, StringRef name) { return is_contained(names, name); }

bool StartsWithAny(StringRef name, std::initializer_list<StringRef> prefixes) {
  return any_of(prefixes, [&](StringRef prefix) { return name.starts_with(prefix); });
}

/// The functions of <cmath> that have no lowering: those on long double, mostly.
bool IsNumeric(const CallBase& call, const Function& original) {
  const auto is_number = [](const Value* argument) { return !argument->getType()->isPtrOrPtrVectorTy(); };
  if (call.arg_empty() || !all_of(call.args(), is_number)) return false;
  StringRef name = original.getName();
  if (IsAnyOf({"__mulxc3", "__divxc3", "j0", "j1", "jn", "y0", "y1", "yn"}, name)) return true;
  if (!name.consume_back("l")) name.consume_back("f");
  const auto is_named = [&](const ir::MathInfo& info) {
    return name == StringRef(info.name) || name == "c" + std::string(info.name);
  };
  return any_of(ir::kMathFunctions, is_named) ||
         IsAnyOf({"sqrt", "csqrt", "cabs", "carg", "ldexp", "scalbn", "nextafter", "nexttoward", "logb",
                  "ilogb", "fdim", "fma", "lround", "llround", "lrint", "llrint"},
                 name);
}

/// A family of library functions, by a regular expression for their readable names.
struct Advice {
  StringRef names;
  StringRef deed;
  StringRef remedy;
};

constexpr std::array<Advice, 12> kAdvice = {{
    {"^__cxa_.*exception|exception_ptr", "keeps an exception for later", "throw it, or write an error code"},
    {"^__atomic_", "uses an atomic that is misaligned or wider than 64 bits",
     "use an aligned type of 32 or 64 bits"},
    {"^std::.*(stream|basic_ios|ios_base|endl|flush|operator<<|operator>>|locale)", "uses a C++ stream",
     "print with printf, or after the launch"},
    {"^(__)?(f?(put|get)[cs]|v?f(print|scan)f|f(open|close|read|write|flush)|read|write|getchar)(_chk)?$|"
     "scanf$",
     "reads or writes a file",
     "print to stdout or stderr with printf, and use other files outside the launch"},
    {"^(__)?v?sn?printf|^strto|^ato[ifl]|^std::(to|from)_chars", "converts between numbers and text",
     "do that outside the launch; std::to_chars and std::from_chars work for integers"},
    {"^(s?rand(om)?|rand_r|[dlm]rand48|arc4random)$|random_device", "draws from the host's random numbers",
     "seed an engine of <random> with the element's index"},
    {"^pthread_|^std::.*(mutex|condition_variable|thread|once)|^__kmpc_|^omp_|^sched_yield$",
     "uses a lock or threads", "use a Reduce, or the atomics of a ScatterStream"},
    {"^(time|clock|clock_gettime|gettimeofday)$|^std::chrono::", "reads the clock",
     "read it before the launch"},
    {"^__dynamic_cast$", "uses dynamic_cast", "use a virtual function or a std::variant"},
    {"^__errno_location$", "uses errno", "test the operands or the result"},
    {"^__ctype_|^(is(al(pha|num)|x?digit|space|upper|lower|punct|print|graph|cntrl|blank)|to(upper|lower))$",
     "asks the locale about a character", "compare the character's code"},
    {"^fe(get|set|test|clear|raise|hold)", "uses the floating-point environment",
     "test the result; kernels round to nearest"},
}};

/// Template arguments can fill a screen.
std::string ShortName(StringRef symbol) {
  std::string name;
  int depth = 0;
  const std::string full = ReadableName(symbol);
  const auto [scope, operation] = StringRef(full).split("operator");
  for (const char letter : scope) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) name += letter;
    depth -= letter == '>' ? 1 : 0;
  }
  return operation.empty() ? name : name + "operator" + operation.split(" <").first.take_front(16).str();
}

Obstacle Explain(const Unit& unit, const Function& original, const CallBase& call, Callee callee) {
  const std::string name = ShortName(original.getName());
  if (callee == Callee::kAllocates || callee == Callee::kWritesFirst || callee == Callee::kWritesArguments)
    return {.what = "allocates memory (" + name + ")", .remedy = "use a std::array or a ScatterStream"};
  for (const Advice& advice : kAdvice) {
    if (Regex(advice.names).match(name))
      return {.what = advice.deed.str() + " (" + name + ")", .remedy = advice.remedy.str()};
  }
  if (any_of(call.args(), [](const Value* argument) { return IsLongDouble(argument->getType()); }))
    return {.what = "uses long double (" + name + ")", .remedy = "use double"};
  if (!original.isDeclaration() && ReadsVariableArguments(original))
    return {.what = "calls " + name + ", which uses va_arg", .remedy = "make it a variadic template"};
  if (!original.isDeclaration() && JumpsToAddresses(original))
    return {.what = "calls " + name + ", which has a computed goto", .remedy = "use a switch"};
  if (!original.isDeclaration() && GlobalValue::isInterposableLinkage(original.getLinkage()))
    return {.what = "calls " + name + ", which is weak, so another file may replace it",
            .remedy = "make it inline"};
  if (IsLibraryCode(unit, original) || IsNumeric(call, original) ||
      Regex("^(__|str[a-z]+$|wcs|w?mem[a-z]+$)").match(name))
    return {.what = "calls " + name + ", which only the host's libraries have",
            .remedy = "write it out in C++, or compute that before the launch"};
  return {.what = "calls " + name + ", whose body is not in this file",
          .remedy = "define it in a header, or compute that before the launch"};
}

}  // namespace

Callee ClassifyCallee(const Importer& importer, const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  const Function* original = callee == nullptr ? nullptr : importer.Original(*callee);
  if (original == nullptr) return Callee::kUnknown;
  const StringRef name = original->getName();
  if (StartsWithAny(name, {"_Znw", "_Zna"}) || IsAnyOf({"malloc", "calloc", "aligned_alloc"}, name))
    return Callee::kAllocates;
  if (StartsWithAny(name, {"_Zdl", "_Zda", "_ZNSaI"}) || IsAnyOf({"free", "realloc", "posix_memalign"}, name))
    return Callee::kWritesFirst;
  if (name == "__dynamic_cast" || (name.contains("_Rb_tree_") && original->onlyReadsMemory()))
    return Callee::kReadsArguments;
  if (original->onlyReadsMemory() || IsNumeric(call, *original)) return Callee::kReads;
  if (StartsWithAny(name,
                    {"_ZSt29_Rb_tree_insert", "_ZSt28_Rb_tree_rebalance", "_ZNSt8__detail15_List_node_base"}))
    return Callee::kWritesArguments;
  if (name.starts_with("_ZNKSt8__detail20_Prime_rehash_policy")) return Callee::kWritesFirst;
  if (StartsWithAny(name, {"_ZNSt7__cxx1112basic_stringI", "_ZNKSt7__cxx1112basic_stringI"})) {
    if (name.contains("4swap") || name.contains("4copy") || name.contains("EOS4_"))
      return Callee::kWritesArguments;
    return name.starts_with("_ZNK") && !original->hasStructRetAttr() ? Callee::kReadsArguments
                                                                     : Callee::kWritesFirst;
  }
  return Callee::kUnknown;
}

Obstacle ExplainCall(const Unit& unit, const Importer& importer, const CallBase& call) {
  const Callee callee = ClassifyCallee(importer, call);
  const Function* original = importer.Original(*call.getCalledFunction());
  Obstacle obstacle =
      Explain(unit, original != nullptr ? *original : *call.getCalledFunction(), call, callee);
  obstacle.reach = callee == Callee::kUnknown ? Reach::kSequential : Reach::kNative;
  return obstacle;
}

}  // namespace pbricks::frontend
