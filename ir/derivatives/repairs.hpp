#pragma once

#include "ir/derivatives/draft.hpp"

namespace pbricks::ir::derivatives {

/// Finishes a draft as the derivative's next pass. Where its loops gain from that, it becomes a pass with
/// plain products, and another that repairs the elements in which those met a NaN.
void AddWithRepair(Derivative& derivative, Draft draft, const Domain& domain = {});

}  // namespace pbricks::ir::derivatives
