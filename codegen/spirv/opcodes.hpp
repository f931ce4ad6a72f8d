// The instructions that have a direct counterpart in SPIR-V or in its OpenCL library.
#pragma once

#include <cstdint>
#include <optional>
#include <spirv/unified1/spirv.hpp11>

#include "ir/kernel.hpp"

namespace pbricks::codegen::spirv {

/// `type` is that of the result.
std::optional<spv::Op> CoreOpcode(ir::Op op, ir::Type type);
std::optional<std::uint32_t> LibraryOpcode(const ir::Instruction& instruction);
/// For the atomics that Legalize leaves.
spv::Op AtomicOpcode(ir::Combiner combiner, ir::Type type);

}  // namespace pbricks::codegen::spirv
