#pragma once

#include "floats.hpp"

namespace pbricks::support {

/// Complex arithmetic follows Annex G of the C standard.
template <class T>
struct Complex {
  T real;
  T imaginary;

  bool IsLost() const { return IsNan(real) && IsNan(imaginary); }
  bool HasInfinity() const { return IsInfinite(real) || IsInfinite(imaginary); }
  bool IsBounded() const { return IsFinite(real) && IsFinite(imaginary); }
  /// Which way an infinite number points.
  Complex Direction() const {
    return {CopySign<T>(IsInfinite(real), real), CopySign<T>(IsInfinite(imaginary), imaginary)};
  }
  Complex WithoutNan() const {
    return {IsNan(real) ? CopySign(T{0}, real) : real,
            IsNan(imaginary) ? CopySign(T{0}, imaginary) : imaginary};
  }
  Complex Times(T factor) const { return {factor * real, factor * imaginary}; }
  Complex Times(Complex w) const {
    return {real * w.real - imaginary * w.imaginary, real * w.imaginary + imaginary * w.real};
  }
  Complex TimesConjugate(Complex w) const {
    return {real * w.real + imaginary * w.imaginary, imaginary * w.real - real * w.imaginary};
  }
};

template <class T>
Complex<T> Multiply(Complex<T> z, Complex<T> w) {
  const Complex<T> product = z.Times(w);
  if (!product.IsLost()) return product;
  const bool overflowed = w.Times(z.real).HasInfinity() || w.Times(z.imaginary).HasInfinity();
  if (!z.HasInfinity() && !w.HasInfinity() && !overflowed) return product;
  const Complex<T> left = z.HasInfinity() ? z.Direction() : z.WithoutNan();
  return left.Times(w.HasInfinity() ? w.Direction() : w.WithoutNan()).Times(kInfinity<T>);
}

template <class T>
Complex<T> Recover(Complex<T> quotient, Complex<T> z, Complex<T> w) {
  if (!quotient.IsLost()) return quotient;
  if (w.real == 0 && w.imaginary == 0 && !z.IsLost()) return z.Times(CopySign(kInfinity<T>, w.real));
  if (z.HasInfinity() && w.IsBounded()) return z.Direction().TimesConjugate(w).Times(kInfinity<T>);
  return w.HasInfinity() && z.IsBounded() ? z.TimesConjugate(w.Direction()).Times(T{0}) : quotient;
}

// The two divisions round as GCC's runtime library does since version 12, which the host links.
inline Complex<float> Divide(Complex<float> z, Complex<float> w) {
  const Complex<double> wide{w.real, w.imaginary};
  const Complex<double> top = Complex<double>{z.real, z.imaginary}.TimesConjugate(wide);
  const double norm = wide.TimesConjugate(wide).real;
  return Recover<float>({static_cast<float>(top.real / norm), static_cast<float>(top.imaginary / norm)}, z,
                        w);
}

/// The factor that keeps Smith's method away from both ends of the range.
inline double DivisionScale(Complex<double> z, double larger) {
  constexpr double kHuge = __DBL_MAX__ / 2;
  constexpr double kModerate = kHuge * __DBL_EPSILON__;
  if (larger >= kHuge) return 0.5;
  const double a = Abs(z.real);
  const double b = Abs(z.imaginary);
  const bool has_tiny_part = (a < __DBL_MIN__ && b < kModerate) || (b < __DBL_MIN__ && a < kModerate);
  return larger < __DBL_EPSILON__ || (has_tiny_part && larger < kModerate) ? 1 / __DBL_EPSILON__ : 1;
}

/// That library's products are fused on AArch64.
inline double MultiplyAdd(double a, double b, double c) {
  return pbricks_for_aarch64 ? __builtin_elementwise_fma(a, b, c) : a * b + c;
}

inline Complex<double> Divide(Complex<double> z, Complex<double> w) {
  const bool is_steep = Abs(w.real) < Abs(w.imaginary);
  const double scale = DivisionScale(z, Abs(is_steep ? w.imaginary : w.real));
  z = z.Times(scale);
  w = w.Times(scale);
  const double large = is_steep ? w.imaginary : w.real;
  const double small = is_steep ? w.real : w.imaginary;
  const double ratio = small / large;
  const double norm = MultiplyAdd(small, ratio, large);
  const bool is_normal = Abs(ratio) > __DBL_MIN__;
  const auto scaled_plus = [&](double part, double addend) {
    return MultiplyAdd(is_normal ? part : part / large, is_normal ? ratio : small, addend);
  };
  const Complex<double> top =
      is_steep ? Complex<double>{scaled_plus(z.real, z.imaginary), scaled_plus(z.imaginary, -z.real)}
               : Complex<double>{scaled_plus(z.imaginary, z.real), scaled_plus(-z.real, z.imaginary)};
  return Recover<double>({top.real / norm, top.imaginary / norm}, z, w);
}

}  // namespace pbricks::support
