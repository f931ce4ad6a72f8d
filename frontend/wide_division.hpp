#pragma once

#include <llvm/IR/Function.h>

namespace pbricks::frontend {

/// Writes each quotient and remainder of more than 64 bits with divisions of 64 bits, or as a loop.
void ExpandWideDivisions(llvm::Function& function);

}  // namespace pbricks::frontend
