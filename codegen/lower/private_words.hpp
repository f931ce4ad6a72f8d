#pragma once

#include "ir/kernel.hpp"

namespace pbricks::codegen {

/// SIMD lanes interleave their copies of a local in pieces as wide as its widest access, and narrower
/// accesses then need gathers. So in a local that has an array of 4-byte values, this makes every
/// 8-byte access two of 4 bytes.
void SplitPrivateWords(ir::Kernel& kernel);

}  // namespace pbricks::codegen
