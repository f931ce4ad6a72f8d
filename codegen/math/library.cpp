#include "codegen/math/library.hpp"

#include <llvm/IR/IRBuilder.h>

#include "codegen/math/libclc.hpp"
#include "codegen/math/sleef.hpp"

namespace pbricks::codegen {

llvm::Value* EmitMath(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                      ir::MathFunction function, llvm::ArrayRef<llvm::Value*> operands) {
  // The order of the operations below is what makes them accurate.
  const llvm::IRBuilderBase::FastMathFlagGuard guard(builder);
  builder.clearFastMathFlags();
  if (target.isa == Isa::kCpu) return CallSleef(builder, target, mode, function, operands);
  return CallLibclc(builder, function, operands);
}

}  // namespace pbricks::codegen
