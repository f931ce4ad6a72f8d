#pragma once

#include "frontend/importer.hpp"

namespace pbricks::frontend {

/// libstdc++ adds to a floating atomic by retrying a compare-exchange, which is slow wherever elements meet.
/// This turns a freshly copied function's calls of those loops into atomic instructions.
void ReplaceFloatAtomicLoops(const Importer& importer, llvm::Function& function);

}  // namespace pbricks::frontend
