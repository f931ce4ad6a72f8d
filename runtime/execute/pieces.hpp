// Cutting a box into pieces of consecutive elements and whole groups, and the bytes that each touches.
#pragma once

#include <span>
#include <vector>

#include "codegen/small_vector.hpp"
#include "runtime/job.hpp"

namespace pbricks::runtime {

/// A grid of equal pieces over a box, in the order of their elements. The last on an axis may be shorter.
class Cut {
 public:
  /// Into pieces of at most `elements`, where groups allow it.
  Cut(const Job& job, const ir::Box& box, std::int64_t elements);

  std::int64_t Count() const { return counts_[0] * counts_[1] * counts_[2]; }
  ir::Box operator[](std::int64_t index) const;
  /// A whole piece that lies away from the edges, if any does.
  ir::Box Typical() const;

 private:
  ir::Box box_;
  ir::Triple lengths_{};
  ir::Triple counts_{};
};

/// One box for each weight, in proportion, along the slowest axis that can be cut. A box is empty
/// only if there are too few slices to go round.
std::vector<ir::Box> SplitByWeight(const Job& job, std::span<const double> weights);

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
Reaches WholeReaches(const Job& job, bool trust_ir);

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
