// Rewrites what our IR lacks in terms of what it has. What cannot be rewritten is left in place.
#pragma once

#include "frontend/passes.hpp"

namespace pbricks::frontend {

/// Writes the x86 vector intrinsics that header libraries use as generic instructions.
void ExpandTargetIntrinsics(llvm::Function& function);

/// Splits vectors into their elements. True if that removed the last of them.
bool Scalarize(Passes& passes, llvm::Function& function);

/// Splits loads and stores of integers that have no register type, or are two words in disguise.
void SplitOddAccesses(llvm::Function& function);

/// Turns memcpy, memmove and memset into loads and stores.
void ExpandMemoryIntrinsics(llvm::Function& function);

/// Expands the arithmetic intrinsics that have no opcode.
void ExpandArithmetic(llvm::Function& function);

/// Splits structs and arrays held in registers into their members.
void SplitAggregates(llvm::Function& function);

/// Computes integers of other widths than 1, 8, 16, 32 and 64 in one or several words.
void LegalizeIntegers(llvm::Function& function);

}  // namespace pbricks::frontend
