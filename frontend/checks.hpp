#pragma once

#include <llvm/IR/Instructions.h>

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// The check that ends a block, if it is a fault.
llvm::CallInst* FinalFault(llvm::BasicBlock& block);

/// Faults before an access at a constant offset outside a local or a table, which LLVM would delete.
void CatchConstantOverruns(const Unit& unit, llvm::Function& function);

/// Turns a branch to a fault into a check, and drops the checks that cannot fail.
void TidyChecks(llvm::Function& function);

/// What a kOffset site says of a local variable or a constant table.
std::string DescribeArray(const llvm::Value& object, std::int64_t size);

}  // namespace pbricks::frontend
