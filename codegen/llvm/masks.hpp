#pragma once

#include "codegen/target.hpp"

namespace llvm {
class Function;
}

namespace pbricks::codegen {

/// Passes masks between basic blocks in the form that the processor computes them: a register's
/// worth at a time, as 32-bit lanes or in a mask register. Left alone, LLVM packs and unpacks them at
/// every block. Run it last, since the optimiser would undo it.
void SplitMasks(llvm::Function& function, const Target& target);

/// Gives gathers back the 32-bit indices that the optimiser widened.
void NarrowGatherIndices(llvm::Function& function);

}  // namespace pbricks::codegen
