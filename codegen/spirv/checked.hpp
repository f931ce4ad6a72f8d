#pragma once

#include <string>

#include "codegen/spirv/module.hpp"
#include "ir/kernel.hpp"

namespace pbricks::codegen {

/// The bytes of the module that was written for `kernel`, once SPIRV-Tools has validated and tidied it.
/// Throws Unsupported.
std::string CheckedSpirv(spirv::Words module, const ir::Kernel& kernel, spirv::Dialect dialect);

}  // namespace pbricks::codegen
