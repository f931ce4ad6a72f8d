#pragma once

#include "codegen/math/calls.hpp"
#include "codegen/target.hpp"
#include "ir/op.hpp"

namespace pbricks::codegen {

/// Whether the target has a fused multiply-add that is as quick as a multiplication.
bool HasFma(const Target& target);

/// Computes a function on the CPU with SLEEF, and with the C library where SLEEF's domain ends.
llvm::Value* CallSleef(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                       ir::MathFunction function, Operands operands);

}  // namespace pbricks::codegen
