#pragma once

#include <vector>

#include "codegen/program.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

/// Each worker keeps its running values in private memory. When a team ends, it joins them in a
/// fixed order and leaves them in its record of partial results.
class Reductions {
 public:
  /// Lays out Program::partials for what the kernel's body reduces.
  explicit Reductions(Program& program);

  void Start(ir::Builder& builder) const;
  /// Emits a `reduce` by the element at flat `index`.
  void Accumulate(ir::Builder& builder, const ir::Instruction& reduce, ir::Reg index) const;
  /// Every worker must reach it.
  void Finish(ir::Builder& builder) const;

 private:
  void Add(Partial partial, std::int64_t bytes, int object);
  void AddValue(Partial partial);
  void FinishValue(ir::Builder& builder, const Partial& partial, int object, ir::Reg offset) const;

  Program& program_;
  std::vector<int> objects_;  ///< By partial.
};

}  // namespace pbricks::codegen
