#pragma once

#include <llvm/IR/Function.h>

namespace pbricks::frontend {

/// Removes from a freshly copied function what the user's compiler options added to it: sanitizers,
/// instrumentation, hints, strict floating point, attributes and fast-math flags.
void RemoveHostOptions(llvm::Function& function);

}  // namespace pbricks::frontend
