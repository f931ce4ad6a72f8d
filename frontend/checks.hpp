#pragma once

#include <llvm/IR/Instructions.h>

namespace pbricks::frontend {

/// The check that ends a block, if it is a fault.
llvm::CallInst* FinalFault(llvm::BasicBlock& block);

/// Turns a branch to a fault into a check, and drops the checks that cannot fail.
void TidyChecks(llvm::Function& function);

}  // namespace pbricks::frontend
