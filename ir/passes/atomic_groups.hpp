#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Brings together the atomics of straight-line code that update neighbouring slots and give no result. Run
/// it after NormalizeOffsets. No two streams may share memory.
void GroupAtomics(Kernel& kernel);

}  // namespace pbricks::ir
