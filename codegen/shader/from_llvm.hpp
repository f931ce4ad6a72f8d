#pragma once

#include "ir/kernel.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace pbricks::codegen::shader {

/// A pure function in our IR. The kernel's body uses `parameters` and defines `result`, and its objects
/// are the function's tables.
struct Routine {
  ir::Kernel kernel;
  std::vector<ir::Reg> parameters;
  ir::Reg result = ir::kNoReg;
};

/// Translates a math function that was built for PTX: scalar code that reads only constants, and calls
/// only intrinsics. The GPU's approximations become `math1`. Throws Unsupported for anything else.
Routine FromLlvm(llvm::Function& function);

}  // namespace pbricks::codegen::shader
