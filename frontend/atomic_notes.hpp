#pragma once

namespace llvm {
class Module;
}

namespace pbricks::frontend {

/// Makes the native code of each kernel tell the race check of its atomic operations, however they are
/// spelled. Run it after the kernels have been translated. True if it changed the module.
bool AddAtomicNotes(llvm::Module& module);

}  // namespace pbricks::frontend
