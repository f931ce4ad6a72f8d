// The parts of the C library that are plain arithmetic. This file is compiled to bitcode, and the
// plugin inlines pbricks_NAME where a kernel calls NAME. Signatures match the C library's.

using Size = __SIZE_TYPE__;

namespace {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Bits = __UINT32_TYPE__;
  static constexpr int kFraction = 23;
  static constexpr int kBias = 127;
};

template <>
struct Format<double> {
  using Bits = __UINT64_TYPE__;
  static constexpr int kFraction = 52;
  static constexpr int kBias = 1023;
};

template <class T>
using BitsOf = typename Format<T>::Bits;

template <class T>
constexpr T Power(int exponent) {
  return __builtin_bit_cast(T, static_cast<BitsOf<T>>(exponent + Format<T>::kBias) << Format<T>::kFraction);
}

template <class T>
constexpr T kInfinity = static_cast<T>(__builtin_inff());
template <class T>
constexpr T kSmallestNormal = Power<T>(1 - Format<T>::kBias);

template <class T>
T Abs(T x) {
  return __builtin_elementwise_abs(x);
}
template <class T>
T CopySign(T x, T sign) {
  return __builtin_elementwise_copysign(x, sign);
}
template <class T>
bool IsFinite(T x) {
  return Abs(x) < kInfinity<T>;
}
template <class T>
bool IsInfinite(T x) {
  return Abs(x) == kInfinity<T>;
}
template <class T>
bool IsNan(T x) {
  return x != x;
}

template <class T>
T Frexp(T x, int* exponent) {
  *exponent = 0;
  if (x == 0 || !IsFinite(x)) return x;
  constexpr int kFraction = Format<T>::kFraction;
  const int boost = Abs(x) < kSmallestNormal<T> ? kFraction : 0;
  const auto bits = __builtin_bit_cast(BitsOf<T>, x * Power<T>(boost));
  const int step = static_cast<int>(bits << 1 >> (kFraction + 1)) - Format<T>::kBias + 1;
  *exponent = step - boost;
  return __builtin_bit_cast(T, bits - (static_cast<BitsOf<T>>(step) << kFraction));
}

template <class T>
T Ldexp(T x, long count) {
  constexpr long kLimit = 3 * Format<T>::kBias;
  int exponent = 0;
  const T fraction = Frexp(x, &exponent);
  const int total = exponent + static_cast<int>(count < -kLimit ? -kLimit : count > kLimit ? kLimit : count);
  // The first half is exact, so a subnormal result is rounded once.
  constexpr int kMost = 2 * Format<T>::kBias - 8;
  const int bounded = total < -kMost ? -kMost : total > kMost ? kMost : total;
  return fraction * Power<T>(bounded / 2) * Power<T>(bounded - bounded / 2);
}

template <class T>
T Modf(T x, T* whole) {
  *whole = __builtin_elementwise_trunc(x);
  return CopySign(IsInfinite(x) ? T{0} : x - *whole, x);
}

template <class T>
int Ilogb(T x) {
  int exponent = 0;
  Frexp(x, &exponent);
  if (x == 0 || IsNan(x)) return -__INT_MAX__ - 1;
  return IsInfinite(x) ? __INT_MAX__ : exponent - 1;
}

template <class T>
T Logb(T x) {
  if (x == 0) return -kInfinity<T>;
  return IsFinite(x) ? static_cast<T>(Ilogb(x)) : x * x;
}

template <class T>
T NextAfter(T from, T to) {
  if (IsNan(from) || IsNan(to)) return from + to;
  if (from == to) return to;
  if (from == 0) return CopySign(__builtin_bit_cast(T, BitsOf<T>{1}), to);
  const auto bits = __builtin_bit_cast(BitsOf<T>, from);
  return __builtin_bit_cast(T, (from < to) == (from > 0) ? bits + 1 : bits - 1);
}

template <class T>
T Fdim(T x, T y) {
  return x <= y ? T{0} : x - y;
}

/// Gives the three lowest bits of the quotient, as the C standard asks.
template <class T>
T Remquo(T x, T y, int* quotient) {
  const T divisor = Abs(y);
  T rest = __builtin_elementwise_fmod(Abs(x), 8 * divisor);
  int count = 0;
  for (int bit = 4; bit > 0; bit /= 2) {
    if (rest >= static_cast<T>(bit) * divisor) {
      rest -= static_cast<T>(bit) * divisor;
      count += bit;
    }
  }
  if (rest > divisor - rest || (rest == divisor - rest && count % 2 == 1)) {
    rest -= divisor;
    ++count;
  }
  *quotient = (x < 0) == (y < 0) ? count : -count;
  return CopySign(T{1}, x) * rest;
}

template <class T>
T Powi(T base, int exponent) {
  T result = 1;
  for (int rest = exponent; rest != 0; rest /= 2, base *= base) {
    if (rest % 2 != 0) result *= base;
  }
  return exponent < 0 ? 1 / result : result;
}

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
Complex<float> Divide(Complex<float> z, Complex<float> w) {
  const Complex<double> wide{w.real, w.imaginary};
  const Complex<double> top = Complex<double>{z.real, z.imaginary}.TimesConjugate(wide);
  const double norm = wide.TimesConjugate(wide).real;
  return Recover<float>({static_cast<float>(top.real / norm), static_cast<float>(top.imaginary / norm)}, z,
                        w);
}

/// The factor that keeps Smith's method away from both ends of the range.
double DivisionScale(Complex<double> z, double larger) {
  constexpr double kHuge = __DBL_MAX__ / 2;
  constexpr double kModerate = kHuge * __DBL_EPSILON__;
  if (larger >= kHuge) return 0.5;
  const double a = Abs(z.real);
  const double b = Abs(z.imaginary);
  const bool has_tiny_part = (a < __DBL_MIN__ && b < kModerate) || (b < __DBL_MIN__ && a < kModerate);
  return larger < __DBL_EPSILON__ || (has_tiny_part && larger < kModerate) ? 1 / __DBL_EPSILON__ : 1;
}

Complex<double> Divide(Complex<double> z, Complex<double> w) {
  const bool is_steep = Abs(w.real) < Abs(w.imaginary);
  const double scale = DivisionScale(z, Abs(is_steep ? w.imaginary : w.real));
  z = z.Times(scale);
  w = w.Times(scale);
  const double large = is_steep ? w.imaginary : w.real;
  const double small = is_steep ? w.real : w.imaginary;
  const double ratio = small / large;
  const double norm = small * ratio + large;
  const Complex<double> part = Abs(ratio) > __DBL_MIN__
                                   ? z.Times(ratio)
                                   : Complex<double>{z.real / large, z.imaginary / large}.Times(small);
  const Complex<double> top = is_steep ? Complex<double>{part.real + z.imaginary, part.imaginary - z.real}
                                       : Complex<double>{part.imaginary + z.real, z.imaginary - part.real};
  return Recover<double>({top.real / norm, top.imaginary / norm}, z, w);
}

float Hypot(float x, float y) { return __builtin_hypotf(x, y); }
double Hypot(double x, double y) { return __builtin_hypot(x, y); }

template <class T>
T Arg(Complex<T> z) {
  return __builtin_elementwise_atan2(z.imaginary, z.real);
}

template <class T>
Complex<T> Exp(Complex<T> z) {
  const T size = __builtin_elementwise_exp(z.real);
  if (z.imaginary == 0) return {size, z.imaginary};
  return Complex<T>{__builtin_elementwise_cos(z.imaginary), __builtin_elementwise_sin(z.imaginary)}.Times(
      size);
}

template <class T>
Complex<T> Log(Complex<T> z) {
  return {__builtin_elementwise_log(Hypot(z.real, z.imaginary)), Arg(z)};
}

template <class T>
Complex<T> Sqrt(Complex<T> z) {
  if (IsInfinite(z.imaginary)) return {kInfinity<T>, z.imaginary};
  if (z.real == 0 && z.imaginary == 0) return {0, z.imaginary};
  const T root = Abs(z.real) + Abs(z.imaginary) > 1 ? T{0.5} : Power<T>(Format<T>::kFraction);
  const Complex<T> w = z.Times(root * root);
  const T large = __builtin_elementwise_sqrt((Abs(w.real) + Hypot(w.real, w.imaginary)) / 2) / root;
  const T small = Abs(z.imaginary) / (2 * large);
  return z.real >= 0 ? Complex<T>{large, CopySign(small, z.imaginary)}
                     : Complex<T>{small, CopySign(large, z.imaginary)};
}

template <class T>
Complex<T> Cosh(Complex<T> z) {
  return {__builtin_elementwise_cosh(z.real) * __builtin_elementwise_cos(z.imaginary),
          __builtin_elementwise_sinh(z.real) * __builtin_elementwise_sin(z.imaginary)};
}

template <class T>
Complex<T> Sinh(Complex<T> z) {
  return {__builtin_elementwise_sinh(z.real) * __builtin_elementwise_cos(z.imaginary),
          __builtin_elementwise_cosh(z.real) * __builtin_elementwise_sin(z.imaginary)};
}

template <class T>
Complex<T> Tanh(Complex<T> z) {
  const T sine = __builtin_elementwise_sin(z.imaginary);
  const T cosine = __builtin_elementwise_cos(z.imaginary);
  if (Abs(z.real) > 20)
    return {CopySign(T{1}, z.real), 4 * sine * cosine * __builtin_elementwise_exp(-2 * Abs(z.real))};
  const T growth = __builtin_elementwise_sinh(z.real);
  const T norm = growth * growth + cosine * cosine;
  return {growth * __builtin_elementwise_cosh(z.real) / norm, sine * cosine / norm};
}

template <class T>
Complex<T> TimesI(Complex<T> z) {
  return {-z.imaginary, z.real};
}
template <class T>
Complex<T> OverI(Complex<T> z) {
  return {z.imaginary, -z.real};
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define PBRICKS_DEFINE_FOR(T, f, c3)                                                                       \
  static Complex<T> In(_Complex T z) { return {__real__ z, __imag__ z}; }                                  \
  static _Complex T Out(Complex<T> z) { return __builtin_complex(z.real, z.imaginary); }                   \
  extern "C" {                                                                                             \
  T pbricks_frexp##f(T x, int* exponent) { return Frexp(x, exponent); }                                    \
  T pbricks_ldexp##f(T x, int count) { return Ldexp(x, count); }                                           \
  T pbricks_scalbn##f(T x, int count) { return Ldexp(x, count); }                                          \
  T pbricks_scalbln##f(T x, long count) { return Ldexp(x, count); }                                        \
  T pbricks_modf##f(T x, T* whole) { return Modf(x, whole); }                                              \
  int pbricks_ilogb##f(T x) { return Ilogb(x); }                                                           \
  T pbricks_logb##f(T x) { return Logb(x); }                                                               \
  T pbricks_nextafter##f(T from, T to) { return NextAfter(from, to); }                                     \
  T pbricks_fdim##f(T x, T y) { return Fdim(x, y); }                                                       \
  T pbricks_remquo##f(T x, T y, int* quotient) { return Remquo(x, y, quotient); }                          \
  T pbricks_powi##f(T base, int exponent) { return Powi(base, exponent); }                                 \
  void pbricks_sincos##f(T x, T* sine, T* cosine) {                                                        \
    *sine = __builtin_sin##f(x);                                                                           \
    *cosine = __builtin_cos##f(x);                                                                         \
  }                                                                                                        \
  _Complex T pbricks___mul##c3(T a, T b, T c, T d) { return Out(Multiply<T>({a, b}, {c, d})); }            \
  _Complex T pbricks___div##c3(T a, T b, T c, T d) {                                                       \
    return Out(Divide(Complex<T>{a, b}, Complex<T>{c, d}));                                                \
  }                                                                                                        \
  T pbricks_cabs##f(_Complex T z) { return Hypot(__real__ z, __imag__ z); }                                \
  T pbricks_carg##f(_Complex T z) { return Arg(In(z)); }                                                   \
  _Complex T pbricks_cexp##f(_Complex T z) { return Out(Exp(In(z))); }                                     \
  _Complex T pbricks_clog##f(_Complex T z) { return Out(Log(In(z))); }                                     \
  _Complex T pbricks_csqrt##f(_Complex T z) { return Out(Sqrt(In(z))); }                                   \
  _Complex T pbricks_cpow##f(_Complex T z, _Complex T w) { return Out(Exp(Multiply(In(w), Log(In(z))))); } \
  _Complex T pbricks_csinh##f(_Complex T z) { return Out(Sinh(In(z))); }                                   \
  _Complex T pbricks_ccosh##f(_Complex T z) { return Out(Cosh(In(z))); }                                   \
  _Complex T pbricks_ctanh##f(_Complex T z) { return Out(Tanh(In(z))); }                                   \
  _Complex T pbricks_csin##f(_Complex T z) { return Out(OverI(Sinh(TimesI(In(z))))); }                     \
  _Complex T pbricks_ccos##f(_Complex T z) { return Out(Cosh(TimesI(In(z)))); }                            \
  _Complex T pbricks_ctan##f(_Complex T z) { return Out(OverI(Tanh(TimesI(In(z))))); }                     \
  }

PBRICKS_DEFINE_FOR(float, f, sc3)
PBRICKS_DEFINE_FOR(double, , dc3)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

extern "C" {

int pbricks_memcmp(const unsigned char* left, const unsigned char* right, Size size) {
  for (Size i = 0; i < size; ++i) {
    if (left[i] != right[i]) return left[i] - right[i];
  }
  return 0;
}

int pbricks_bcmp(const unsigned char* left, const unsigned char* right, Size size) {
  return pbricks_memcmp(left, right, size);
}

const unsigned char* pbricks_memchr(const unsigned char* bytes, int wanted, Size size) {
  for (Size i = 0; i < size; ++i) {
    if (bytes[i] == static_cast<unsigned char>(wanted)) return bytes + i;
  }
  return nullptr;
}

Size pbricks_strlen(const char* text) {
  Size length = 0;
  while (text[length] != 0) ++length;
  return length;
}

int pbricks_strncmp(const unsigned char* left, const unsigned char* right, Size size) {
  for (Size i = 0; i < size; ++i) {
    if (left[i] != right[i] || left[i] == 0) return left[i] - right[i];
  }
  return 0;
}

int pbricks_strcmp(const unsigned char* left, const unsigned char* right) {
  return pbricks_strncmp(left, right, ~Size{0});
}

const char* pbricks_strchr(const char* text, int wanted) {
  for (; *text != static_cast<char>(wanted); ++text) {
    if (*text == 0) return nullptr;
  }
  return text;
}

struct Quotient {
  int quotient;
  int remainder;
};
struct LongQuotient {
  long quotient;
  long remainder;
};

Quotient pbricks_div(int a, int b) { return {a / b, a % b}; }
LongQuotient pbricks_ldiv(long a, long b) { return {a / b, a % b}; }
LongQuotient pbricks_lldiv(long a, long b) { return {a / b, a % b}; }
}
