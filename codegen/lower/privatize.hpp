#pragma once

#include <functional>
#include <vector>

#include "codegen/program.hpp"
#include "codegen/schedule/traits.hpp"

namespace pbricks::codegen {

/// Takes atomics off a stream that the kernel only ever updates with one operator, never looking at
/// the result. On a GPU a small table gets a copy in each team, and a few fixed slots a copy in each worker.
/// When the team ends, what has changed in the copies goes to the stream.
class PrivateAtomics {
 public:
  /// Chooses the streams of a specialised kernel.
  PrivateAtomics(const ir::Kernel& kernel, const Target& target, const ir::Facts& facts);

  bool Any() const { return !streams_.empty(); }

  /// Corrects the traits, which were found as if the atomics stayed.
  void Adjust(Traits& traits, const ir::Kernel& kernel) const;
  /// Makes teams long enough to pay for their copies.
  void Adjust(Workload& workload) const;

  /// Emits `walk`, the code that runs a team's elements, between the start and the end of the copies.
  /// Every worker must reach it.
  void Around(Program& program, ir::Builder& builder, const std::function<void()>& walk) const;

 private:
  struct Stream {
    int object = 0;
    ir::Combiner combiner = ir::Combiner::kAdd;
    ir::Type type = ir::Type::kI32;
    std::int64_t table_bytes = 0;  ///< 0 if only `offsets` are copied.
    std::vector<std::int64_t> offsets;
  };
  class Copies;

  std::vector<Stream> streams_;
};

}  // namespace pbricks::codegen
