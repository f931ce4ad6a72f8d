#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>

#include <string>

namespace pbricks::codegen {

using Operands = llvm::ArrayRef<llvm::Value*>;
using MathEmitter = llvm::function_ref<llvm::Value*(llvm::IRBuilderBase&, Operands)>;

/// Calls a function without side effects whose operands and result have one type.
llvm::Value* CallPure(llvm::IRBuilderBase& builder, const std::string& name, Operands operands);

/// The same for a function of the module's own, which `body` writes at its first use. Unlike the
/// caller, the body may branch.
llvm::Value* CallHelper(llvm::IRBuilderBase& builder, const std::string& name, Operands operands,
                        MathEmitter body);

/// Applies `emit` to pieces of `lanes` lanes, padding or splitting the operands. With one lane the
/// pieces are scalars.
llvm::Value* InPieces(llvm::IRBuilderBase& builder, unsigned lanes, Operands operands, MathEmitter emit);

/// 1 for a scalar.
unsigned LaneCount(const llvm::Value* value);

}  // namespace pbricks::codegen
