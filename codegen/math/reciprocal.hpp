#pragma once

#include <llvm/IR/IRBuilder.h>

#include "codegen/target.hpp"

namespace pbricks::codegen {

/// 1 / `root`, correctly rounded, for the result of a square root. Null where a division is as fast.
/// Intel's AVX-512 cores take roots and quotients on one slow unit, so this uses multiply-adds.
llvm::Value* EmitReciprocalOfRoot(llvm::IRBuilderBase& builder, const Target& target, llvm::Value* root);

}  // namespace pbricks::codegen
