#pragma once

#include "codegen/program.hpp"
#include "codegen/spirv/module.hpp"

namespace pbricks::codegen::spirv {

/// The module for `kernel`, which is the program's after Legalize.
Words Translate(const ir::Kernel& kernel, const Program& program);

}  // namespace pbricks::codegen::spirv
