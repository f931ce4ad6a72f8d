#pragma once

#include <string>
#include <string_view>

#include "codegen/program.hpp"

namespace pbricks::codegen {

/// A SPIR-V module for OpenCL or Level Zero. In the order of Program::arguments, its
/// kernel takes a ulong for a scalar, and for a buffer a global pointer and a long count of bytes
/// to add to it. Throws Unsupported.
std::string EmitSpirv(const Program& program);

std::string DisassembleSpirv(std::string_view module);

}  // namespace pbricks::codegen
