#pragma once

#include <string>

#include "codegen/pipeline.hpp"

namespace pbricks::codegen {

/// The code for a lowered kernel: a relocatable object for the CPU, PTX text, a linked AMDGCN code
/// object or a SPIR-V module. It depends only on the program's target, math, aliased, kernel,
/// workers, hints and the kinds of its arguments. Any thread may call it. Throws Unsupported.
std::string Emit(const Program& program);

/// The same as text: assembly, PTX or SPIR-V disassembly.
std::string EmitAssembly(const Program& program);

}  // namespace pbricks::codegen
