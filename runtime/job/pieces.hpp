// Cutting a box into pieces that keep the order of its elements, and whole groups.
#pragma once

#include <span>
#include <vector>

#include "runtime/job/job.hpp"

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
std::vector<ir::Box> SplitByWeight(const Job& job, const ir::Box& whole, std::span<const double> weights);

}  // namespace pbricks::runtime
