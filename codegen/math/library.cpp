#include "codegen/math/library.hpp"

#include <llvm/IR/PatternMatch.h>

#include "codegen/math/elementary.hpp"
#include "codegen/math/expression.hpp"
#include "codegen/math/libclc.hpp"
#include "codegen/math/sleef.hpp"

namespace pbricks::codegen {
namespace {

llvm::Value* Compute(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                     ir::MathFunction function, Operands operands) {
  const auto library = [&](llvm::IRBuilderBase& at, Operands values) {
    return target.isa == Isa::kCpu ? CallSleef(at, target, mode, function, values)
                                   : CallLibclc(at, function, values);
  };
  llvm::Value* result = nullptr;
  if (operands[0]->getType()->getScalarType()->isFloatTy() && HasFma(target)) {
    result = EmitElementary(builder, target, mode, function, operands, library);
  }
  return result != nullptr ? result : library(builder, operands);
}

}  // namespace

llvm::Value* EmitMath(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                      ir::MathFunction function, llvm::ArrayRef<llvm::Value*> operands) {
  // The order of the operations is what makes them accurate.
  const llvm::IRBuilderBase::FastMathFlagGuard guard(builder);
  builder.clearFastMathFlags();
  if (function != ir::MathFunction::kPow) return Compute(builder, target, mode, function, operands);

  // pow(x, 2) is common, and a product. It must be one too while the exponent is not yet specialised.
  const Expression x(builder, operands[0]);
  const Expression squares = x.With(operands[1]).Equals(2);
  if (llvm::PatternMatch::match(squares.Get(), llvm::PatternMatch::m_One())) return (x * x).Get();
  return Select(squares, x * x, x.With(Compute(builder, target, mode, function, operands))).Get();
}

}  // namespace pbricks::codegen
