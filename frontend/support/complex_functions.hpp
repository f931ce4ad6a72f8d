// The functions of <complex>. Zeros, infinities and NaN follow Annex G of the C standard, and where that
// leaves a sign open, the GNU C library. Each part of a result is accurate on its own, also near a zero of
// the function, and overflows only if its true value does. The inverse functions work in the first quadrant
// and restore the signs; their formulas are those of Kahan's "Branch Cuts for Complex Elementary Functions".
// No shortcut on an axis may change a derivative.
#pragma once

#include "complex_arithmetic.hpp"

namespace pbricks::support {

template <class T>
constexpr T kNan = static_cast<T>(__builtin_nanf(""));
template <class T>
constexpr T kLogOfTwo = static_cast<T>(0.693147180559945309417);
template <class T>
constexpr T kHalfPi = static_cast<T>(1.57079632679489661923);
template <class T>
constexpr T kEpsilon = Power<T>(-Format<T>::kFraction);
/// A whole number whose exponential is near the top of the range.
template <class T>
constexpr T kLargeExponent = static_cast<int>(Format<T>::kBias * kLogOfTwo<double>);

inline float Hypot(float x, float y) { return __builtin_hypotf(x, y); }
inline double Hypot(double x, double y) { return __builtin_hypot(x, y); }
inline float Pow(float x, float y) { return __builtin_powf(x, y); }
inline double Pow(double x, double y) { return __builtin_pow(x, y); }
inline float Log1p(float x) { return __builtin_log1pf(x); }
inline double Log1p(double x) { return __builtin_log1p(x); }
inline float Asinh(float x) { return __builtin_asinhf(x); }
inline double Asinh(double x) { return __builtin_asinh(x); }

template <class T>
T Atan2(T y, T x) {
  return __builtin_elementwise_atan2(y, x);
}

template <class T>
Complex<T> TimesI(Complex<T> z) {
  return {-z.imaginary, z.real};
}
template <class T>
Complex<T> OverI(Complex<T> z) {
  return {z.imaginary, -z.real};
}
/// Unlike TimesI it negates nothing, which on a GPU would lose the sign of a NaN.
template <class T>
Complex<T> Swapped(Complex<T> z) {
  return {z.imaginary, z.real};
}
template <class T>
Complex<T> Turn(T angle) {
  return {__builtin_elementwise_cos(angle), __builtin_elementwise_sin(angle)};
}

/// z e^x, also where e^x alone would overflow. A part that is zero stays so.
template <class T>
Complex<T> TimesExp(Complex<T> z, T x) {
  for (int step = 0; step < 2 && x > kLargeExponent<T>; ++step, x -= kLargeExponent<T>)
    z = z.Times(__builtin_elementwise_exp(kLargeExponent<T>));
  const Complex<T> product = z.Times(__builtin_elementwise_exp(x));
  const auto choose = [](T part, T scaled) { return part == 0 && IsNan(scaled) ? part : scaled; };
  return {choose(z.real, product.real), choose(z.imaginary, product.imaginary)};
}

/// x x + y y - 1 for x >= y >= 0, without the cancellation near the unit circle.
template <class T>
T NormMinusOne(T x, T y) {
  T sum = -1;
  T lost = 0;
  const auto add = [&](T term) {
    const T next = sum + term;
    const T part = next - sum;
    lost += (sum - (next - part)) + (term - part);
    sum = next;
  };
  add(x * x);
  add(y * y);
  add(__builtin_elementwise_fma(x, x, -(x * x)));
  add(__builtin_elementwise_fma(y, y, -(y * y)));
  return sum + lost;
}

template <class T>
Complex<T> Proj(Complex<T> z) {
  return z.HasInfinity() ? Complex<T>{kInfinity<T>, CopySign(T{0}, z.imaginary)} : z;
}

template <class T>
Complex<T> Exp(Complex<T> z) {
  if (z.real == -kInfinity<T> && !IsFinite(z.imaginary)) return {0, CopySign(T{0}, z.imaginary)};
  if (z.real == kInfinity<T> && !IsFinite(z.imaginary)) return {z.real, kNan<T>};
  return TimesExp(Turn(z.imaginary), z.real);
}

template <class T>
T LogOfSize(Complex<T> z) {
  const bool is_steep = Abs(z.real) < Abs(z.imaginary);
  const T large = Abs(is_steep ? z.imaginary : z.real);
  const T small = Abs(is_steep ? z.real : z.imaginary);
  if (large > T{0.5} && large < 2) return Log1p(NormMinusOne(large, small)) / 2;
  const int shift = large > Power<T>(Format<T>::kBias - 1) ? -1
                    : large < kSmallestNormal<T>           ? Format<T>::kFraction + 1
                                                           : 0;
  const Complex<T> scaled = z.Times(Power<T>(shift));
  return __builtin_elementwise_log(Hypot(scaled.real, scaled.imaginary)) -
         static_cast<T>(shift) * kLogOfTwo<T>;
}

template <class T>
Complex<T> Log(Complex<T> z) {
  return {LogOfSize(z), Atan2(z.imaginary, z.real)};
}

template <class T>
Complex<T> Pow(Complex<T> base, Complex<T> exponent) {
  return Exp(Multiply(exponent, Log(base)));
}

/// Gives the values of libstdc++, which takes a real power where it can.
template <class T>
Complex<T> Pow(Complex<T> base, T exponent) {
  if (base.imaginary == 0 && base.real > 0) {
    const T power = Pow(base.real, exponent);
    const T zero = base.imaginary / base.real * exponent * power;
    return {power, IsNan(zero) ? 0 : zero + 0};
  }
  const Complex<T> scaled = Log(base).Times(exponent);
  return Turn(scaled.imaginary).Times(__builtin_elementwise_exp(scaled.real));
}

template <class T>
Complex<T> Sqrt(Complex<T> z) {
  if (IsInfinite(z.imaginary)) return {kInfinity<T>, z.imaginary};
  if (z.real == 0 && z.imaginary == 0) return {0, z.imaginary};
  const T root = Abs(z.real) > 1 || Abs(z.imaginary) > 1 ? T{0.5} : Power<T>(Format<T>::kFraction);
  const Complex<T> w = z.Times(root * root);
  const bool is_right = z.real >= 0;
  const T large =
      __builtin_elementwise_sqrt(((is_right ? w.real : -w.real) + Hypot(w.real, w.imaginary)) / 2) / root;
  const T small = z.imaginary / (2 * large);
  return is_right ? Complex<T>{large, small}
                  : Complex<T>{TimesSign(small, z.imaginary), CopySign(large, z.imaginary)};
}

/// (a sinh x, b cosh x)
template <class T>
Complex<T> Hyperbolic(T a, T b, T x) {
  if (Abs(x) > kLargeExponent<T> || IsNan(x)) {
    return TimesExp(Complex<T>{x < 0 ? -a : a, b}.Times(__builtin_elementwise_exp(kLargeExponent<T>) / 2),
                    Abs(x) - kLargeExponent<T>);
  }
  return {a * __builtin_elementwise_sinh(x), b * __builtin_elementwise_cosh(x)};
}

template <class T>
Complex<T> Sinh(Complex<T> z) {
  if (!IsFinite(z.imaginary) && (z.real == 0 || IsInfinite(z.real)))
    return {z.real == 0 ? z.real : kInfinity<T>, kNan<T>};
  const Complex<T> turn = Turn(z.imaginary);
  return Hyperbolic(turn.real, turn.imaginary, z.real);
}

template <class T>
Complex<T> Cosh(Complex<T> z) {
  if (!IsFinite(z.imaginary) && z.real == 0) return {kNan<T>, 0};
  if (!IsFinite(z.imaginary) && IsInfinite(z.real)) return {kInfinity<T>, kNan<T>};
  const Complex<T> turn = Turn(z.imaginary);
  return Swapped(Hyperbolic(turn.imaginary, turn.real, z.real));
}

template <class T>
Complex<T> Tanh(Complex<T> z) {
  const T sign = CopySign(T{1}, z.real);
  if (!IsFinite(z.imaginary) && IsInfinite(z.real)) return {sign, CopySign(T{0}, z.imaginary)};
  if (!IsFinite(z.imaginary)) return {z.real == 0 ? z.real : kNan<T>, kNan<T>};
  if (IsNan(z.real)) return {z.real, z.imaginary == 0 ? z.imaginary : z.real};
  const auto [cosine, sine] = Turn(z.imaginary);
  if (Abs(z.real) > 20) {
    const T decay = __builtin_elementwise_exp(-Abs(z.real));
    return {sign, 4 * sine * cosine * decay * decay};
  }
  const T growth = __builtin_elementwise_sinh(z.real);
  const T norm = growth * growth + cosine * cosine;
  return {growth * __builtin_elementwise_cosh(z.real) / norm, sine * cosine / norm};
}

template <class T>
Complex<T> Sin(Complex<T> z) {
  if (!IsFinite(z.real) && IsInfinite(z.imaginary)) return {kNan<T>, kInfinity<T>};
  return OverI(Sinh(TimesI(z)));
}
template <class T>
Complex<T> Cos(Complex<T> z) {
  return Cosh(TimesI(z));
}
template <class T>
Complex<T> Tan(Complex<T> z) {
  return OverI(Tanh(TimesI(z)));
}

/// What asin and acos share: asin z = atan2(x, adjacent) + i height, and acos z = atan2(adjacent, x) - i
/// height.
template <class T>
struct Arc {
  T adjacent;
  T height;
};

/// For the parts' magnitudes.
template <class T>
Arc<T> ArcOf(Complex<T> z) {
  const T x = Magnitude(z.real);
  const T y = Magnitude(z.imaginary);
  if (x > 1 / kEpsilon<T> || y > 1 / kEpsilon<T>) return {y, LogOfSize(z) + kLogOfTwo<T>};
  const Complex<T> below = Sqrt(Complex<T>{1 - x, y});
  const Complex<T> above = Sqrt(Complex<T>{1 + x, y});
  // Halving a subnormal y in the roots would lose it.
  const T height = y < 4 * kSmallestNormal<T> && x < 1
                       ? y / (below.real * above.real)
                       : Asinh(below.real * above.imaginary + below.imaginary * above.real);
  return {below.real * above.real + below.imaginary * above.imaginary, height};
}

template <class T>
Complex<T> Asin(Complex<T> z) {
  const Arc<T> arc = ArcOf(z);
  const T angle = Atan2(z.real, arc.adjacent);
  return {z.real == 0 && IsNan(angle) ? z.real : angle, TimesSign(arc.height, z.imaginary)};
}

template <class T>
Complex<T> Acos(Complex<T> z) {
  const Arc<T> arc = ArcOf(z);
  // LLVM would move a negation into CopySign's operand, and a GPU loses the sign of a NaN that it negates.
  const T imaginary = __builtin_signbit(z.imaginary) != 0 ? arc.height : -arc.height;
  const T angle = Atan2(arc.adjacent, z.real);
  return {z.real == 0 && IsNan(angle) ? kHalfPi<T> : angle, imaginary};
}

template <class T>
Complex<T> Asinh(Complex<T> z) {
  return Swapped(Asin(Swapped(z)));
}

template <class T>
Complex<T> Acosh(Complex<T> z) {
  const Complex<T> angle = Acos(z);
  return {Magnitude(angle.imaginary), IsNan(z.imaginary) ? angle.real : TimesSign(angle.real, z.imaginary)};
}

template <class T>
Complex<T> Atanh(Complex<T> z) {
  const T x = Magnitude(z.real);
  const T y = Magnitude(z.imaginary);
  const auto with_signs = [z](T real, T imaginary) {
    return Complex<T>{TimesSign(real, z.real), TimesSign(imaginary, z.imaginary)};
  };
  if (z.HasInfinity()) return with_signs(0, IsNan(y) ? y : kHalfPi<T>);
  if (IsNan(x) || IsNan(y)) return with_signs(x == 0 ? x : kNan<T>, kNan<T>);
  if (x > 16 / kEpsilon<T> || y > 16 / kEpsilon<T>) {
    const T half_size = Hypot(x / 2, y / 2);
    return with_signs(x / half_size / half_size / 4, kHalfPi<T>);
  }
  const T real = x == 1 && y < kEpsilon<T> * kEpsilon<T> ? (kLogOfTwo<T> - __builtin_elementwise_log(y)) / 2
                 : x < kSmallestNormal<T> / kEpsilon<T>  ? x / (1 + y * y)
                                                         : Log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  const T inside = 0 - (x < y ? NormMinusOne(y, x) : NormMinusOne(x, y));
  return with_signs(real, Atan2(y, inside / 2) / 2);
}

template <class T>
Complex<T> Atan(Complex<T> z) {
  return Swapped(Atanh(Swapped(z)));
}

}  // namespace pbricks::support
