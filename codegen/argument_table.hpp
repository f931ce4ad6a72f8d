#pragma once

#include <cstddef>

#include "codegen/program.hpp"

namespace pbricks::codegen {

/// How many of a GPU program's arguments the driver passes. If that is not all of them, the kernel
/// takes one more: a buffer that holds the rest, each as a 64-bit word, and a buffer as its address.
std::size_t DirectArguments(const Program& program);

}  // namespace pbricks::codegen
