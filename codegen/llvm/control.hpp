#pragma once

#include "codegen/llvm/lanes.hpp"

namespace pbricks::codegen {

/// Emits the kernel's body. Control flow that all lanes take alike becomes branches, and the rest
/// becomes masks. `emit` handles every instruction that is no construct or terminator.
void EmitControlFlow(Lanes& lanes, llvm::function_ref<void(const ir::Instruction&)> emit);

}  // namespace pbricks::codegen
