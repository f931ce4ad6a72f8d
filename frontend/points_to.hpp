#pragma once

#include <llvm/IR/InstrTypes.h>

#include <vector>

#include "frontend/contents.hpp"

namespace llvm {
class GEPOperator;
class MemTransferInst;
}  // namespace llvm

namespace pbricks::frontend {

/// What a pointer, or a number that may have been one, may address.
struct Targets {
  /// Locals, constant tables, functions and Storage.
  std::vector<llvm::Value*> objects;
  bool foreign = false;    ///< Anything on the host: the pointer was read from there.
  bool heap = false;       ///< What the kernel allocated.
  bool lost = false;       ///< Anything at all: it was computed from addresses that only the kernel has.
  bool piece = false;      ///< A few bytes from the host, which may be part of an address.
  bool scrambled = false;  ///< A number that shows more of one of our addresses than its alignment.

  /// Whether the value depends on the addresses that JIT code makes up.
  bool IsMadeUp() const { return !objects.empty() || lost; }
};

/// What we know of a function with no visible body.
enum class Callee : std::uint8_t {
  kUnknown,
  kAllocates,
  kReads,            ///< Changes nothing, and may give any address.
  kReadsArguments,   ///< Changes nothing, and gives only addresses that its arguments lead to.
  kWritesFirst,      ///< Changes what its first argument addresses, and may allocate.
  kWritesArguments,  ///< The same for all of them.
  kIgnored,          ///< Counts as never called.
};

/// Follows addresses through the entry's registers and memory, whatever the order of its instructions.
class PointsTo {
 public:
  using Classify = llvm::function_ref<Callee(const llvm::CallBase&)>;
  PointsTo(const Unit& unit, Classify classify);

  /// Nothing at all means that the pointer is null or undefined.
  Targets Of(llvm::Value* value) { return TargetsOf(Get(value)); }
  /// What the bytes that are copied may address.
  Targets OfCopied(llvm::MemTransferInst& copy);
  /// The only object that the pointer can address, or null.
  llvm::Value* Unique(llvm::Value* pointer);

 private:
  unsigned Id(llvm::Value* object);
  Origin Get(llvm::Value* value);
  Origin OfConstant(llvm::Constant& constant);
  void AddInitializer(unsigned id, llvm::Constant& constant, std::int64_t offset);
  Targets TargetsOf(const Origin& origin) const;

  /// A number that divides the index.
  std::int64_t FactorOf(llvm::Value* index, llvm::SmallPtrSetImpl<llvm::Value*>& seen);

  Origin Visit(llvm::Instruction& instruction, Classify classify);
  Origin VisitAccess(llvm::Instruction& access);
  Origin VisitAddress(llvm::GEPOperator& address);
  Origin VisitBuiltin(llvm::CallBase& call);
  Origin VisitExternal(llvm::CallBase& call, Callee callee);

  const Unit& unit_;
  std::vector<llvm::Value*> objects_{nullptr};  ///< By number. The first is the heap.
  llvm::DenseMap<llvm::Value*, unsigned> ids_;
  llvm::DenseMap<llvm::Value*, Origin> origins_;
  Contents contents_;
};

}  // namespace pbricks::frontend
