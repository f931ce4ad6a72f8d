#pragma once

#include "codegen/math/expression.hpp"
#include "codegen/target.hpp"

namespace pbricks::codegen {

/// Adding it rounds a float to an integer, and leaves that integer in the low bits.
inline constexpr double kRounder = 0x1.8p23;

/// 2^n for n in [-126, 127], where `rounded` is kRounder + n.
Expression PowerOfTwo(Expression rounded);

/// Takes the exponent out of a float, and puts one in. AVX-512 has instructions for both, and other
/// targets get the same bits from integer arithmetic.
class Exponents {
 public:
  /// For values with as many lanes as `like`.
  Exponents(const Target& target, Expression like);

  /// x * 2^n with one rounding, where `rounded` is kRounder + n, |n| < 160, and x is near 1.
  Expression Scale(Expression x, Expression rounded) const;

  /// Calls `of_parts(m, e)` where x = m * 2^e and m is in [2/3, 4/3). That must be a logarithm: it
  /// passes on a NaN, and an infinite e. Where x is not positive and finite, so does the result.
  Expression Logarithm(Expression x, llvm::function_ref<Expression(Expression, Expression)> of_parts) const;

 private:
  bool has_instructions_;
};

}  // namespace pbricks::codegen
