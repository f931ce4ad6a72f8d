// On SIMD lanes both arms of a branch run anyway, so short ones are better as selects.
#pragma once

#include <llvm/IR/Function.h>

namespace pbricks::frontend {

/// Replaces a branch whose arms are short, cheap and harmless with selects.
void FormSelects(llvm::Function& function);

/// Gives each loop one way back to its header. LLVM would make nested loops of one with several
/// `continue`s, and the lanes in the outer would wait for those in the inner.
void JoinBackEdges(llvm::Function& function);

/// Turns a switch of few cases into a chain of comparisons. LLVM would make a deeper tree of it.
void ChainSmallSwitches(llvm::Function& function);

}  // namespace pbricks::frontend
