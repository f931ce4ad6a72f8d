#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Makes one loop of a nest that goes through its streams as one would, as in a sum over the rows and
/// columns of an image, or whose inner loop is long. Run it after NormalizeOffsets.
void CollapseLoops(Kernel& kernel);

}  // namespace pbricks::ir
