#pragma once

#include "codegen/llvm/lanes.hpp"

namespace pbricks::codegen {

/// Emits an instruction whose result depends on its operands alone.
llvm::Value* EmitArithmetic(Lanes& lanes, const ir::Instruction& instruction);

}  // namespace pbricks::codegen
