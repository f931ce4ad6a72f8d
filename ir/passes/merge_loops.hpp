#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Makes one loop of two nested ones that came from a single loop with `continue`.
void MergeLoops(Kernel& kernel);

}  // namespace pbricks::ir
