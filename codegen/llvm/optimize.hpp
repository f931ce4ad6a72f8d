#pragma once

#include "codegen/schedule.hpp"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace pbricks::codegen {

/// Runs LLVM's scalar optimisations. Its vectorisers run only on CPU code of one lane: other code is already
/// as wide as we want.
void OptimizeModule(llvm::Module& module, llvm::TargetMachine& machine, const Target& target, bool quick,
                    const Schedule& schedule);

}  // namespace pbricks::codegen
