#pragma once

#include <string>

namespace pbricks::codegen {

/// Makes the code object that HIP loads from LLVM's relocatable one, with the first of the two
/// linkers below that works. Throws Unsupported.
std::string LinkCodeObject(const std::string& relocatable);

/// Runs the ld.lld program, which a machine that builds kernels usually has.
std::string LinkWithLld(const std::string& relocatable);

/// Calls ROCm's comgr library, which every HIP runtime brings.
std::string LinkWithComgr(const std::string& relocatable);

}  // namespace pbricks::codegen
