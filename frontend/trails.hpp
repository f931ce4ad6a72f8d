#pragma once

#include <llvm/IR/Instructions.h>

#include "frontend/referents.hpp"

namespace pbricks::frontend {

struct Lead : Spot {
  /// The kernel names the referent by an object, and has loaded no pointer to it.
  bool is_named = false;
};

/// Where a pointer may point.
struct Trail {
  llvm::SmallVector<Lead, 2> leads;
  /// Where the trail ends without reaching a referent: at a local, a stream, or a pointer from elsewhere.
  llvm::SmallVector<llvm::Value*, 1> others;
};

/// Follows pointers back through arithmetic, choices and loads. It remembers its answers, so the function
/// must not change meanwhile.
class Tracer {
 public:
  /// The pointers that `unstable` loads give are not followed.
  Tracer(const Unit& unit, Referents& referents, llvm::SmallPtrSet<const llvm::Value*, 8> unstable = {})
      : unit_(unit), referents_(referents), unstable_(std::move(unstable)) {}

  const Trail& Of(llvm::Value* pointer);
  /// The referent of the pointer that lies at `spot`. A vector's end pointer has that of its first.
  Referent* Behind(const Spot& spot, bool* is_end = nullptr) const;

  /// What a step adds, if that is a constant.
  std::int64_t ConstantStepOf(llvm::Value* step) const;

  /// The load that a pointer is the result of, or null.
  static llvm::LoadInst* LoadOf(llvm::Value* pointer);
  /// The pointers that `pointer` is one of, or an offset from. None where a trail starts.
  static llvm::SmallVector<llvm::Value*, 2> SourcesOf(llvm::Value* pointer);

 private:
  llvm::SmallVector<Lead, 2> Start(llvm::Value* pointer);

  const Unit& unit_;
  Referents& referents_;
  llvm::SmallPtrSet<const llvm::Value*, 8> unstable_;
  std::map<const llvm::Value*, Trail> known_;
  llvm::SmallPtrSet<const llvm::Value*, 8> following_;
};

}  // namespace pbricks::frontend
