#pragma once

#include "codegen/program.hpp"

namespace llvm {
class Module;
}

namespace pbricks::codegen {

/// Adds the program's entry function to a module that has the target's data layout.
void TranslateToLlvm(const Program& program, llvm::Module& module);

}  // namespace pbricks::codegen
