#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <string_view>

#include "codegen/target.hpp"
#include "ir/op.hpp"

namespace llvm {
class IRBuilderBase;
class Module;
class Value;
}  // namespace llvm

namespace pbricks::codegen {

/// Computes `function` at the builder's insertion point, and adds no basic block there. Operands
/// are floats or doubles: scalars, or vectors of any power-of-two length. A lane's result depends
/// on that lane's operands alone, and not on the length.
llvm::Value* EmitMath(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                      ir::MathFunction function, llvm::ArrayRef<llvm::Value*> operands);

/// Defines the functions that EmitMath declared for a GPU. Call it before optimising. The back end
/// must fuse only what is marked `contract`: FPOpFusion::Fast breaks their extended precision.
void LinkMathLibrary(llvm::Module& module, const Target& target);

/// The address of a function that EmitMath called in CPU code, or null.
void* FindMathSymbol(std::string_view name);

}  // namespace pbricks::codegen
