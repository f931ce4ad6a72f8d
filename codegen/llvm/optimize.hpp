#pragma once

#include "codegen/target.hpp"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace pbricks::codegen {

/// Runs LLVM's scalar optimisations. Its vectorisers stay off: the code is already as wide as we want.
/// `is_scalar` is for CPU code of one lane.
void OptimizeModule(llvm::Module& module, llvm::TargetMachine& machine, const Target& target, bool quick,
                    bool is_scalar);

}  // namespace pbricks::codegen
