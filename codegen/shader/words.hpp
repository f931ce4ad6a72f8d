#pragma once

#include "codegen/target.hpp"
#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// Whether a shader holds the object as an array of one type. Other objects take accesses of any type.
bool IsWordArray(const ir::Object& object, const Target& target);

/// Makes every access aligned to its own width, and makes all accesses to one word array move integers of
/// one width. Atomics must be on buffers or group memory. Throws Unsupported.
void TypeMemoryByWords(ir::Kernel& kernel, const Target& target);

}  // namespace pbricks::codegen::shader
