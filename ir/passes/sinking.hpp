#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Puts each call of a <cmath> function whose result only one side of a `select` needs behind a branch.
/// Run it after the passes that want straight code.
void SinkCalls(Kernel& kernel);

}  // namespace pbricks::ir
