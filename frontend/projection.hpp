#pragma once

#include <llvm/IR/ValueHandle.h>

#include "frontend/builtins.hpp"
#include "frontend/trails.hpp"

namespace pbricks::frontend {

/// Writes a pointer's arithmetic and choices once more, beside the original, from other starting points.
class Projector {
 public:
  explicit Projector(Tracer& tracer) : tracer_(tracer) {}

  /// Gives the new value at the start of a trail, or null where the projection is never used.
  using Start = llvm::function_ref<llvm::Value*(llvm::Value* start)>;
  using Memory = llvm::DenseMap<llvm::Value*, llvm::Value*>;

  /// `pointer`, as it would be if its trails began at what `start` gives. Calls with the same `start` may
  /// share a `memory`.
  llvm::Value* Rebase(llvm::Value* pointer, Start start, Memory& memory);

  /// The number of the way that `pointer` has taken, as an i32. `way_of` is given the referent that it
  /// leads to or, if there is none, null and the start of the trail.
  using Way = llvm::function_ref<int(Referent* referent, llvm::Value* start)>;
  llvm::Value* Which(llvm::Value* pointer, Way way_of);

 private:
  /// The offsets of the pointers that are still to be loaded on the way to the result, the last first.
  using Steps = std::vector<std::int64_t>;

  llvm::Value* Which(llvm::Value* pointer, Steps steps, Way way_of);

  Tracer& tracer_;
  std::map<std::pair<llvm::Value*, Steps>, llvm::Value*> ways_;
};

}  // namespace pbricks::frontend
