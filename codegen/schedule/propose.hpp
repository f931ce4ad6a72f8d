#pragma once

#include <vector>

#include "codegen/schedule/traits.hpp"

namespace pbricks::codegen {

/// One way to run a kernel on a target.
struct Plan {
  int workers = 1;
  ir::Triple tile{1, 1, 1};
  ir::Triple team{0, 0, 0};   ///< As in Schedule.
  ir::Triple block{0, 0, 0};  ///< Likewise.

  bool operator==(const Plan&) const = default;
};

/// The plans worth timing, the likeliest first. `lengths` bounds the domain as it is walked.
std::vector<Plan> CpuPlans(const Target& target, const Traits& traits, const ir::Triple& lengths,
                           bool shape_known);
std::vector<Plan> GpuPlans(const Target& target, const Traits& traits, const ir::Triple& lengths,
                           bool may_tile);

}  // namespace pbricks::codegen
