// The parts of the C library that are plain arithmetic. This file is compiled to bitcode, and the
// plugin inlines pbricks_NAME where a kernel calls NAME. Signatures match the C library's, but that a
// complex operand comes as two numbers, and a complex or struct result is stored through a last argument.
#include "complex_functions.hpp"

using namespace pbricks::support;
using Size = __SIZE_TYPE__;

namespace {

// Frexp, Ldexp and NextAfter take only the exponent from a number's bits, so they have derivatives.
template <class T>
T Frexp(T x, int* exponent) {
  *exponent = 0;
  if (x == 0 || !IsFinite(x)) return x;
  constexpr int kFraction = Format<T>::kFraction;
  const int boost = Abs(x) < kSmallestNormal<T> ? kFraction : 0;
  const auto bits = __builtin_bit_cast(BitsOf<T>, x * Power<T>(boost));
  const int step = static_cast<int>(bits << 1 >> (kFraction + 1)) - Format<T>::kBias + 1;
  *exponent = step - boost;
  const int half = *exponent / 2;
  return x * Power<T>(-half) * Power<T>(half - *exponent);
}

template <class T>
T Ldexp(T x, long count) {
  constexpr int kUp = Format<T>::kBias;
  // A step down rounds only what the rest of the way takes to zero, so a subnormal result is rounded once.
  constexpr int kDown = Format<T>::kFraction + 2 - kUp;
  constexpr long kLowest = 2 * kDown + 1 - kUp;
  constexpr long kHighest = 3L * kUp;
  int rest = static_cast<int>(count < kLowest ? kLowest : count > kHighest ? kHighest : count);
  for (int turn = 0; turn < 2; ++turn) {
    const int step = rest > kUp ? kUp : rest < 1 - kUp ? kDown : 0;
    x *= Power<T>(step);
    rest -= step;
  }
  return x * Power<T>(rest);
}

template <class T>
T Modf(T x, T* whole) {
  *whole = __builtin_elementwise_trunc(x);
  return TimesSign(IsInfinite(x) ? T{0} : Magnitude(x) - Abs(*whole), x);
}

template <class T>
int Ilogb(T x) {
  int exponent = 0;
  Frexp(x, &exponent);
  if (x == 0) return pbricks_for_aarch64 ? -__INT_MAX__ : -__INT_MAX__ - 1;
  if (IsNan(x)) return pbricks_for_aarch64 ? __INT_MAX__ : -__INT_MAX__ - 1;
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
  constexpr T kTiniest = __builtin_bit_cast(T, BitsOf<T>{1});
  constexpr auto kExponent = __builtin_bit_cast(BitsOf<T>, kInfinity<T>);
  if (from == 0) return from + CopySign(kTiniest, to);
  if (IsInfinite(from)) return CopySign(__builtin_bit_cast(T, kExponent - 1), from);
  const bool grows = (from < to) == (from > 0);
  const T power = __builtin_bit_cast(T, __builtin_bit_cast(BitsOf<T>, from) & kExponent);
  const T gap = power * Power<T>(-Format<T>::kFraction - (!grows && Abs(from) == power ? 1 : 0));
  const T step = gap > kTiniest ? gap : kTiniest;
  return CopySign(Abs(from) + (grows ? step : -step), from);
}

template <class T>
T Fdim(T x, T y) {
  return x <= y ? T{0} : x - y;
}

/// Gives the values of std::lerp, with the slopes of a line also where that returns `to` itself.
template <class T>
T Lerp(T from, T to, T part) {
  if ((from <= 0 && to >= 0) || (from >= 0 && to <= 0)) return part * to + (1 - part) * from;
  const T span = to - from;
  const T value = from + part * span;
  const bool must_exceed = (part > 1) == (to > from);
  if (part != 1 && (must_exceed ? value >= to : value <= to)) return value;
  // Only rounding leads here, with `part` beside 1. What is taken from it is the same number without a slope.
  constexpr T kScale = Power<T>(Format<T>::kFraction + 2);
  const T zero = (part - __builtin_elementwise_trunc(part * kScale) / kScale) * span;
  return zero == 0 ? to + zero : to;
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

template <class T>
struct Quotient {
  T quotient;
  T remainder;
};

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define PBRICKS_DEFINE_FOR(T, f, c3)                                                                  \
  extern "C" {                                                                                        \
  T pbricks_frexp##f(T x, int* exponent) { return Frexp(x, exponent); }                               \
  T pbricks_ldexp##f(T x, int count) { return Ldexp(x, count); }                                      \
  T pbricks_scalbn##f(T x, int count) { return Ldexp(x, count); }                                     \
  T pbricks_scalbln##f(T x, long count) { return Ldexp(x, count); }                                   \
  T pbricks_modf##f(T x, T* whole) { return Modf(x, whole); }                                         \
  int pbricks_ilogb##f(T x) { return Ilogb(x); }                                                      \
  T pbricks_logb##f(T x) { return Logb(x); }                                                          \
  T pbricks_nextafter##f(T from, T to) { return NextAfter(from, to); }                                \
  T pbricks_fdim##f(T x, T y) { return Fdim(x, y); }                                                  \
  T pbricks_lerp##f(T from, T to, T part) { return Lerp(from, to, part); }                            \
  T pbricks_remquo##f(T x, T y, int* quotient) { return Remquo(x, y, quotient); }                     \
  T pbricks_powi##f(T base, int exponent) { return Powi(base, exponent); }                            \
  void pbricks_sincos##f(T x, T* sine, T* cosine) {                                                   \
    *sine = __builtin_sin##f(x);                                                                      \
    *cosine = __builtin_cos##f(x);                                                                    \
  }                                                                                                   \
  void pbricks___mul##c3(T a, T b, T c, T d, Complex<T>* out) { *out = Multiply<T>({a, b}, {c, d}); } \
  void pbricks___div##c3(T a, T b, T c, T d, Complex<T>* out) {                                       \
    *out = Divide(Complex<T>{a, b}, Complex<T>{c, d});                                                \
  }                                                                                                   \
  void pbricks_cpow##f(T a, T b, T c, T d, Complex<T>* out) { *out = Pow<T>({a, b}, {c, d}); }        \
  void pbricks_real_cpow##f(const Complex<T>* z, const T* x, Complex<T>* out) { *out = Pow(*z, *x); } \
  T pbricks_cabs##f(T x, T y) { return Hypot(x, y); }                                                 \
  T pbricks_carg##f(T x, T y) { return Atan2(y, x); }                                                 \
  }

#define PBRICKS_DEFINE_COMPLEX(name, Function)                               \
  extern "C" void pbricks_##name##f(float x, float y, Complex<float>* out) { \
    *out = Function(Complex<float>{x, y});                                   \
  }                                                                          \
  extern "C" void pbricks_##name(double x, double y, Complex<double>* out) { \
    *out = Function(Complex<double>{x, y});                                  \
  }

PBRICKS_DEFINE_FOR(float, f, sc3)
PBRICKS_DEFINE_FOR(double, , dc3)
PBRICKS_DEFINE_COMPLEX(cproj, Proj)
PBRICKS_DEFINE_COMPLEX(cexp, Exp)
PBRICKS_DEFINE_COMPLEX(clog, Log)
PBRICKS_DEFINE_COMPLEX(csqrt, Sqrt)
PBRICKS_DEFINE_COMPLEX(csinh, Sinh)
PBRICKS_DEFINE_COMPLEX(ccosh, Cosh)
PBRICKS_DEFINE_COMPLEX(ctanh, Tanh)
PBRICKS_DEFINE_COMPLEX(csin, Sin)
PBRICKS_DEFINE_COMPLEX(ccos, Cos)
PBRICKS_DEFINE_COMPLEX(ctan, Tan)
PBRICKS_DEFINE_COMPLEX(casinh, Asinh)
PBRICKS_DEFINE_COMPLEX(cacosh, Acosh)
PBRICKS_DEFINE_COMPLEX(catanh, Atanh)
PBRICKS_DEFINE_COMPLEX(casin, Asin)
PBRICKS_DEFINE_COMPLEX(cacos, Acos)
PBRICKS_DEFINE_COMPLEX(catan, Atan)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

extern "C" {

int pbricks_memcmp(const unsigned char* left, const unsigned char* right, Size size) {
  const Size whole = size / 8 * 8;
  for (Size i = 0; i < whole; i += 8) {
    Size one = 0, other = 0;
    __builtin_memcpy(&one, left + i, 8);
    __builtin_memcpy(&other, right + i, 8);
    if (one == other) continue;
    const int shift = __builtin_ctzl(one ^ other) & 56;
    return static_cast<int>(one >> shift & 255) - static_cast<int>(other >> shift & 255);
  }
  for (Size i = whole; i < size; ++i) {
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

/// What std::hash gives for bytes in libstdc++: MurmurHash2 in its 64-bit form.
Size pbricks_hash_bytes(const unsigned char* bytes, Size size, Size seed) {
  constexpr Size kFactor = 0xc6a4a7935bd1e995;
  const auto mix = [](Size word) { return word ^ word >> 47; };
  const auto read = [bytes](Size first, Size count) {
    Size word = 0;
    for (Size i = 0; i < count; ++i) word |= Size{bytes[first + i]} << 8 * i;
    return word;
  };
  Size hash = seed ^ size * kFactor;
  const Size whole = size / 8 * 8;
  for (Size at = 0; at < whole; at += 8) hash = (hash ^ mix(read(at, 8) * kFactor) * kFactor) * kFactor;
  if (whole != size) hash = (hash ^ read(whole, size - whole)) * kFactor;
  return mix(mix(hash) * kFactor);
}

void pbricks_div(int a, int b, Quotient<int>* out) { *out = {a / b, a % b}; }
void pbricks_ldiv(long a, long b, Quotient<long>* out) { *out = {a / b, a % b}; }
void pbricks_lldiv(long a, long b, Quotient<long>* out) { *out = {a / b, a % b}; }
}
