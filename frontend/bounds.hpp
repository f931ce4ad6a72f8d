#pragma once

#include "frontend/passes.hpp"
#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Puts a bounds check before each access to a local or a table that has none yet.
/// Run it before any of LLVM's passes that can fold an access.
void CheckBounds(llvm::Function& function);

/// Moves locals into registers, checking each access as soon as it is seen to name its array.
/// `sroa` is the pass with its options.
void PromoteLocals(Passes& passes, llvm::Function& function, const std::string& sroa);

/// Whether CheckBounds has checked this load or store.
bool IsChecked(const llvm::Instruction& access);

/// Whether it has also seen the source index an array of numbers there.
bool IsInArrayOfNumbers(const llvm::Instruction& access);

/// What a kOffset site says of a local variable or a constant table.
std::string DescribeArray(const llvm::Value& object, std::int64_t size);

}  // namespace pbricks::frontend
