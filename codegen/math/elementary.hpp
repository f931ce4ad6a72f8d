#pragma once

#include "codegen/math/calls.hpp"
#include "codegen/target.hpp"
#include "ir/op.hpp"

namespace pbricks::codegen {

/// Writes out the float functions that kernels spend their time in, or returns null for any other.
/// A library call would spill every vector register, and costs several times these few operations.
/// `library` computes the same function, for the rare operands that the short form cannot take.
/// The target must have FMA.
llvm::Value* EmitElementary(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                            ir::MathFunction function, Operands operands, MathEmitter library);

}  // namespace pbricks::codegen
