// Rewrites what our IR lacks in terms of what it has. What cannot be rewritten is left in place.
#pragma once

#include <llvm/IR/Instructions.h>

#include <optional>

#include "frontend/passes.hpp"

namespace pbricks::frontend {

/// Writes the vector intrinsics of x86 and AArch64 that header libraries use as generic instructions.
void ExpandTargetIntrinsics(llvm::Function& function);
/// What replaces one call to a NEON intrinsic, or null.
llvm::Value* ExpandNeon(llvm::CallInst& call);

/// Splits vectors into their elements. True if that removed the last of them.
bool Scalarize(Passes& passes, llvm::Function& function);

/// Splits loads and stores of integers that have no register type, or are two words in disguise.
void SplitOddAccesses(llvm::Function& function);

/// Turns memcpy, memmove and memset into loads and stores.
void ExpandMemoryIntrinsics(llvm::Function& function);

/// The two ends of a copy that has become a loop.
struct CopyLoop {
  llvm::Value* to;
  llvm::Value* from;
};
/// For the store in such a loop. It says that every byte keeps its offset, which the loop no longer shows.
std::optional<CopyLoop> AsCopyLoop(const llvm::Instruction& store);
/// True for the comparison of the two ends that makes such a loop go backwards. Unless they overlap, either
/// answer will do.
bool ChoosesCopyDirection(const llvm::Instruction& test);

/// Expands the arithmetic intrinsics that have no opcode.
void ExpandArithmetic(llvm::Function& function);

/// Computes in float what the kernel computes in __bf16.
void ExpandBfloats(llvm::Function& function);

/// Splits structs and arrays held in registers into their members.
void SplitAggregates(llvm::Function& function);

/// Computes integers of other widths than 1, 8, 16, 32 and 64 in one or several words.
void LegalizeIntegers(llvm::Function& function);

}  // namespace pbricks::frontend
