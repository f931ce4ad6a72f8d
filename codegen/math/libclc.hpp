#pragma once

#include "codegen/math/calls.hpp"
#include "ir/op.hpp"

namespace pbricks::codegen {

/// Computes a function on a GPU with libclc, which LinkMathLibrary then brings in.
llvm::Value* CallLibclc(llvm::IRBuilderBase& builder, ir::MathFunction function, Operands operands);

}  // namespace pbricks::codegen
