#pragma once

#include <string>

#include "codegen/program.hpp"

namespace pbricks::codegen::shader {

/// A compute shader for Vulkan 1.3, from a program that was lowered for Isa::kVulkan. layout.hpp says how
/// to launch it. Throws Unsupported.
std::string EmitShader(const Program& program);

}  // namespace pbricks::codegen::shader
