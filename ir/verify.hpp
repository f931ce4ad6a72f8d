#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Throws InvalidKernel, naming the instruction, unless the kernel is well formed.
void Verify(const Kernel& kernel);

}  // namespace pbricks::ir
