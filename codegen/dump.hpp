#pragma once

#include <string>
#include <string_view>

#include "ir/kernel.hpp"

namespace pbricks::codegen {

/// True if PBRICKS_DUMP names a folder for the output of each stage.
bool Dumping();

/// Writes one stage's output to a new file there. A failure costs only that file.
void Dump(const ir::Kernel& kernel, std::string_view stage, std::string_view text);

/// Writes the kernel's text form, if dumping.
void DumpKernel(const ir::Kernel& kernel, std::string_view stage);

}  // namespace pbricks::codegen
