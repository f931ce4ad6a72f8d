// std::atomic_ref, the __atomic and __sync builtins, and `omp atomic`.
#pragma once

#include "frontend/builtins.hpp"

namespace pbricks::frontend {

/// Gives the old value. It compares bits.
llvm::Value* CreateCompareExchange(Builder& builder, llvm::Value* slot, llvm::Value* expected,
                                   llvm::Value* value);

/// Makes every atomic relaxed, between the fences that its order needs. Those on 32 and 64 bits that
/// both read and write become builtins.
void LowerAtomics(llvm::Function& function);

}  // namespace pbricks::frontend
