#pragma once

#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// Writes out the operations that a shader lacks, or has for 32 bits only, with those that it has.
/// Halves must be gone.
void ExpandBasicOperations(ir::Kernel& kernel);

}  // namespace pbricks::codegen::shader
