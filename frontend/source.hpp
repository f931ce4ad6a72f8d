// Names and places in the user's source.
#pragma once

#include <string>

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Whether the function comes from a system header or one of ours.
bool IsLibraryCode(const Unit& unit, const llvm::Function& function);

/// The innermost frame that is no library code, or else the innermost.
ir::Location UserLocation(const Unit& unit, const llvm::DebugLoc& location);

/// A function's qualified name without its parameters, or any other symbol in full.
std::string ReadableName(llvm::StringRef symbol);

/// The plain name of a function in pbricks::detail::primitive, or nothing.
llvm::StringRef PrimitiveName(const llvm::Value* callee);

/// Reads the parameters, the kernel's name and its place from the user's entry function.
void ReadSignature(const llvm::Function& entry, Unit& unit, ir::Kernel& kernel);

}  // namespace pbricks::frontend
