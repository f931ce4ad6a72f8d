// The bytes that a box of elements touches.
#pragma once

#include <span>

#include "codegen/small_vector.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The bytes of an operand's memory that some elements use.
struct Reach {
  ByteRange held;     ///< Covers the other two.
  ByteRange needed;   ///< Must have its present values before they run.
  ByteRange written;  ///< Must be kept afterwards.
};

/// By operand. A twin's bytes count as its written operand's.
using Reaches = codegen::SmallVector<Reach, 8>;

/// Bounds that need no analysis: all of each operand that the kernel uses. Without `trust_ir`, for
/// native code, that is every one.
Reaches WholeReaches(const Job& job, const ir::Box& box, bool trust_ir);

/// Adds the targets of the reductions, for a device that joins into them.
void AddTargets(const Job& job, Reaches& reaches);

/// All the shapes of a job, and the values that steer its kernel.
ir::Facts FactsOf(const Job& job);

/// Finds the reaches of boxes from the IR's footprints.
class ReachFinder {
 public:
  explicit ReachFinder(const Job& job);
  Reaches operator()(const ir::Box& box) const;

 private:
  const Job& job_;
  ir::Facts facts_;
  bool is_map_ = true;
};

/// True if, for this operand, one of the parts might write bytes that another uses.
bool Collide(std::span<const Reaches> parts, std::size_t operand);

}  // namespace pbricks::runtime
