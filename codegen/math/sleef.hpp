#pragma once

#include "codegen/math/calls.hpp"
#include "codegen/target.hpp"
#include "ir/op.hpp"

namespace pbricks::codegen {

/// Computes a function on the CPU with SLEEF, and with the C library where SLEEF's domain ends.
llvm::Value* CallSleef(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                       ir::MathFunction function, Operands operands);

}  // namespace pbricks::codegen
