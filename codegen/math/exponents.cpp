#include "codegen/math/exponents.hpp"

#include <llvm/IR/IntrinsicsX86.h>

#include <bit>
#include <limits>

#include "codegen/math/calls.hpp"

namespace pbricks::codegen {
namespace {

constexpr unsigned kLanes = 16;
constexpr int kTwoThirds = 0x3f2aaaab;

/// Calls an AVX-512 intrinsic on all lanes, with the current rounding mode.
Expression CallAvx512(llvm::Intrinsic::ID id, Expression x, Operands others = {},
                      llvm::Value* immediate = nullptr) {
  llvm::SmallVector<llvm::Value*, 2> whole{x.Get()};
  llvm::append_range(whole, others);
  return x.With(InPieces(x.Builder(), kLanes, whole, [&](llvm::IRBuilderBase& builder, Operands piece) {
    constexpr int kCurrentRounding = 4;
    llvm::SmallVector<llvm::Value*, 5> operands(piece);
    if (immediate != nullptr) operands.push_back(immediate);
    operands.append({piece[0], builder.getInt16(0xffff), builder.getInt32(kCurrentRounding)});
    return builder.CreateIntrinsic(id, operands);
  }));
}

Expression FromExponentBits(Expression n) { return ((n + 127) << 23).FromBits(); }

}  // namespace

Expression PowerOfTwo(Expression rounded) { return FromExponentBits(rounded.Bits()); }

Exponents::Exponents(const Target& target, Expression like)
    : has_instructions_(target.isa == Isa::kCpu && target.vector_bytes == 64 &&
                        LaneCount(like.Get()) % kLanes == 0) {}

Expression Exponents::Scale(Expression x, Expression rounded) const {
  if (has_instructions_)
    return CallAvx512(llvm::Intrinsic::x86_avx512_mask_scalef_ps_512, x, (rounded - kRounder).Get());
  // Two steps reach subnormals and infinity, and the first is exact.
  const Expression half = rounded.Bits() >> 1;
  return x * FromExponentBits(half) * FromExponentBits(rounded.Bits() - half);
}

Expression Exponents::Logarithm(Expression x,
                                llvm::function_ref<Expression(Expression, Expression)> of_parts) const {
  if (has_instructions_) {
    // The mantissa is in [1, 2), and a NaN for negative x. The exponent of 0 is minus infinity.
    constexpr int kNanIfNegative = 0b1100;
    const Expression mantissa = CallAvx512(llvm::Intrinsic::x86_avx512_mask_getmant_ps_512, x, {},
                                           x.Builder().getInt32(kNanIfNegative));
    const Expression exponent = CallAvx512(llvm::Intrinsic::x86_avx512_mask_getexp_ps_512, x);
    const Expression fits = mantissa < 2 * std::bit_cast<float>(kTwoThirds);
    return of_parts(Select(fits, mantissa, mantissa * 0.5), Select(fits, exponent, exponent + 1));
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Expression subnormal = x < 0x1p-126;
  const Expression bits = Select(subnormal, x * 0x1p23, x).Bits();
  const Expression shift = (bits - kTwoThirds) & ~0x7fffff;
  const Expression ordinary =
      of_parts((bits - shift).FromBits(), Fma(shift.ToFloat(), 0x1p-23, Select(subnormal, -23, x.Like(0))));
  const Expression not_positive =
      Select(x.Equals(0), -kInfinity, x.Like(std::numeric_limits<double>::quiet_NaN()));
  return Select(x > 0, Select(x < kInfinity, ordinary, x), not_positive);
}

}  // namespace pbricks::codegen
