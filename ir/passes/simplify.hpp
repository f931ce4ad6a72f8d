#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Folds constants and decided branches, merges equal computations and drops dead ones.
/// It does what our own analyses need, and leaves classic optimisation to the back ends.
void Simplify(Kernel& kernel);

}  // namespace pbricks::ir
