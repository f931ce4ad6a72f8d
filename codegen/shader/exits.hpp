#pragma once

#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// Leaves only the branches that a shader may have. Each then ends the `if` that it stands in, breaks
/// out of the innermost block or loop, or continues the innermost loop.
void MakeExitsSingleLevel(ir::Kernel& kernel);

}  // namespace pbricks::codegen::shader
