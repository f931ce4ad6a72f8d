#pragma once

#include <cstddef>

#include "codegen/program.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {

/// Whether a driver may miscompile the instruction if it can see where that operand comes from.
bool NeedsDisguise(const Program& program, const ir::Definitions& definitions,
                   const ir::Instruction& instruction, std::size_t operand);

}  // namespace pbricks::codegen::shader
