// The functions under test, their operands and their errors.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "ir/op.hpp"

namespace pbricks::test {

using ir::MathFunction;

// <cmath> has every overload but these.
namespace overloads {
using namespace std;  // NOLINT(google-build-using-namespace)
inline float Exp10(float x) { return ::exp10f(x); }
inline double Exp10(double x) { return ::exp10(x); }
inline long double Exp10(long double x) { return ::exp10l(x); }
}  // namespace overloads

/// Runs on the host and in kernels.
template <class T>
T Evaluate(MathFunction function, T x, T y) {
  using namespace overloads;  // NOLINT(google-build-using-namespace)
  const auto exp10 = [](T value) { return Exp10(value); };
#define PBRICKS_OPERANDS_1 x
#define PBRICKS_OPERANDS_2 x, y
#define PBRICKS_MATH(name, text, operands) \
  case MathFunction::k##name: return text(PBRICKS_OPERANDS_##operands);
  switch (function) {
#include "ir/math.def"
  }
#undef PBRICKS_MATH
  return x;
}

inline std::vector<MathFunction> AllFunctions() {
  std::vector<MathFunction> functions;
  for (std::size_t index = 0; index < ir::kMathFunctions.size(); ++index) {
    functions.push_back(static_cast<MathFunction>(index));
  }
  return functions;
}

template <class T>
struct Sample {
  T x;
  T y;
};

/// Every pair of special values, then seeded ones: from all bit patterns, from several ranges of
/// magnitude, from beside 1, and from beside multiples of pi / 2. PBRICKS_MATH_SAMPLES says how
/// many, and a multiple of 64 comes back.
template <class T>
std::vector<Sample<T>> Samples() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special{Limits::quiet_NaN()};
  for (const T value :
       {T(0), Limits::denorm_min(), Limits::min() / 3, Limits::min(), Limits::epsilon(), T(0.5), T(1), T(2),
        T(3), T(10), std::log(Limits::max()) - T(0.001), std::log(Limits::max()) + T(0.5),
        std::sqrt(Limits::max()) * 2, Limits::max(), Limits::infinity()}) {
    special.insert(special.end(), {value, -value});
  }
  std::vector<Sample<T>> samples;
  for (const T x : special) {
    for (const T y : special) samples.push_back({x, y});
  }

  // Just short of where the gamma functions overflow.
  samples.push_back({sizeof(T) == 4 ? T(35.03) : T(171.61), 1});
  samples.push_back({Limits::max() / (sizeof(T) == 4 ? 84 : 705), 1});

  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto draw = [&](std::size_t kind) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    switch (kind % 7) {
      case 0: return std::bit_cast<T>(static_cast<Bits>(random()));
      case 1: return static_cast<T>(between(-1.1, 1.1) * Limits::max_exponent);
      case 2: return static_cast<T>(between(-4, 4));
      case 3: return static_cast<T>(1 + between(-1, 1) * std::exp2(between(-20, 0)));
      case 4: return static_cast<T>(std::round(std::exp2(between(0, 20))) * std::numbers::pi / 2);
      case 5: return static_cast<T>(between(-1, 1) * std::exp2(between(-70, 70)));
      default: return static_cast<T>(between(-1, 1) * std::exp2(between(-12, 8)));
    }
  };
  const char* wanted = std::getenv("PBRICKS_MATH_SAMPLES");
  const std::size_t count = samples.size() + (wanted != nullptr ? std::strtoull(wanted, nullptr, 10) : 6000);
  while (samples.size() < count || samples.size() % 64 != 0) {
    samples.push_back({draw(samples.size()), draw(samples.size() / 7)});
  }
  return samples;
}

/// The distance from the C library's result in the next wider type, in units in the last place of
/// that result. A wrong NaN, or a zero of the wrong sign, is infinitely far.
template <class T>
double UlpError(MathFunction function, Sample<T> sample, T actual) {
  using Wide = std::conditional_t<sizeof(T) == 4, double, long double>;
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  const Wide exact = Evaluate<Wide>(function, sample.x, sample.y);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) == std::isnan(actual) ? 0 : kWrong;
  // OpenCL leaves the sign of this underflow open.
  if (exact == 0 && actual == 0 && function == MathFunction::kTgamma) return 0;
  if (exact == 0 && actual == 0) return std::signbit(exact) == std::signbit(actual) ? 0 : kWrong;
  // Whatever overflows counts as the first power of two that does.
  const Wide overflow = std::ldexp(Wide{1}, Limits::max_exponent);
  const auto bounded = [&](Wide value) { return std::clamp(value, -overflow, overflow); };
  Wide scale = std::clamp<Wide>(std::abs(exact), Limits::min(), Limits::max());
  // lgamma has zeros below -2, beside which no library keeps its relative accuracy.
  if (function == MathFunction::kLgamma && sample.x < 0) scale = std::max<Wide>(scale, 16);
  const Wide unit = std::ldexp(Wide{1}, std::ilogb(scale) - Limits::digits + 1);
  return static_cast<double>(std::min<Wide>(std::abs(bounded(actual) - bounded(exact)) / unit, 1e30));
}

template <class T>
struct Worst {
  double error = 0;
  Sample<T> sample{};
  T actual{};
};

template <class T>
Worst<T> FindWorst(MathFunction function, const std::vector<Sample<T>>& samples, const T* results) {
  Worst<T> worst;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const double error = UlpError(function, samples[index], results[index]);
    if (error > worst.error) worst = {error, samples[index], results[index]};
  }
  return worst;
}

}  // namespace pbricks::test
