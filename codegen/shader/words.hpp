#pragma once

#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// Makes every access aligned to its own width, and makes all accesses to one private or group object
/// move integers of one width. Atomics must be on buffers or group memory. Throws Unsupported.
void TypeMemoryByWords(ir::Kernel& kernel);

}  // namespace pbricks::codegen::shader
