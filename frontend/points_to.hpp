#pragma once

#include <llvm/ADT/SparseBitVector.h>
#include <llvm/IR/InstrTypes.h>

#include <vector>

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// What a pointer may address.
struct Targets {
  /// Locals, constant tables, functions and Storage.
  std::vector<llvm::Value*> objects;
  bool foreign = false;  ///< Anything on the host: the pointer was read from there.
  bool heap = false;     ///< What the kernel allocated.
};

/// What we know of a function with no visible body.
enum class Callee : std::uint8_t {
  kUnknown,
  kAllocates,
  kReads,            ///< Changes nothing.
  kWritesFirst,      ///< Changes what its first argument addresses, and may allocate.
  kWritesArguments,  ///< The same for all of them.
};

/// Follows pointers through the entry's registers and memory, whatever the order of its instructions.
class PointsTo {
 public:
  using Classify = llvm::function_ref<Callee(const llvm::CallBase&)>;
  PointsTo(const Unit& unit, Classify classify);

  Targets Of(llvm::Value* pointer);
  /// The only object that the pointer can address, or null.
  llvm::Value* Unique(llvm::Value* pointer);

 private:
  using Set = llvm::SparseBitVector<>;
  /// The bytes of an object that an access may touch.
  using Span = std::pair<std::int64_t, std::int64_t>;

  unsigned Id(llvm::Value* object);
  Set Get(llvm::Value* value);
  Span SpanOf(llvm::Value* pointer, std::int64_t size) const;
  Set Read(llvm::Value* pointer, std::int64_t size);
  void Write(llvm::Value* pointer, std::int64_t size, const Set& values);
  Set Visit(llvm::Instruction& instruction, Classify classify);
  Set VisitCall(llvm::CallBase& call, Classify classify);

  const Unit& unit_;
  std::vector<llvm::Value*> objects_{nullptr, nullptr};
  llvm::DenseMap<llvm::Value*, unsigned> ids_;
  llvm::DenseMap<llvm::Value*, Set> sets_;
  llvm::DenseMap<unsigned, llvm::DenseMap<Span, Set>> contents_;
  bool changed_ = false;
};

}  // namespace pbricks::frontend
