#include "codegen/math/reciprocal.hpp"

#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/math/calls.hpp"
#include "codegen/math/expression.hpp"

namespace pbricks::codegen {
namespace {

constexpr unsigned kLanes = 16;

/// A Newton step from within one ULP rounds correctly, unless the divisor's mantissa is all ones and the
/// step starts below. So the step before it rounds up. No root is near overflow or underflow.
llvm::Value* Refine(llvm::IRBuilderBase& builder, Operands operands) {
  constexpr int kRoundUp = 0b1010;
  const Expression x(builder, operands[0]);
  const Expression rough = x.With(builder.CreateIntrinsic(llvm::Intrinsic::x86_avx512_rcp14_ps_512,
                                                          {x.Get(), x.Get(), builder.getInt16(0xffff)}));
  const Expression error = Fma(-x, rough, 1);
  const Expression close =
      x.With(builder.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vfmadd_ps_512,
                                     {rough.Get(), error.Get(), rough.Get(), builder.getInt32(kRoundUp)}));
  // For zero and infinity the error is a NaN, and the estimate is exact.
  return Select(error.Equals(error), Fma(close, Fma(-x, close, 1), close), rough).Get();
}

}  // namespace

llvm::Value* EmitReciprocalOfRoot(llvm::IRBuilderBase& builder, const Target& target, llvm::Value* root) {
  const bool pays = target.isa == Isa::kCpu && target.vector_bytes == 64 &&
                    !target.architecture.starts_with("znver") && !builder.getFastMathFlags().approxFunc();
  if (!pays || !root->getType()->getScalarType()->isFloatTy() || LaneCount(root) % kLanes != 0)
    return nullptr;
  return InPieces(builder, kLanes, root, Refine);
}

}  // namespace pbricks::codegen
