#pragma once

#include "ir/derivatives/terms.hpp"

namespace pbricks::ir::derivatives {

/// Adds the passes that do what `reversed` does, with the same bits whatever the order of the elements.
void OrderSums(Draft reversed, std::vector<Target> targets, const Question& question, Derivative& derivative);

}  // namespace pbricks::ir::derivatives
