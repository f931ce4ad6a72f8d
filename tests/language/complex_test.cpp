// <complex>, against the host's C library.
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <random>

#include "tests/support/provider.hpp"
#include "tests/support/tiny_doubles.hpp"

namespace pbricks::test {
namespace {

template <class T>
std::vector<std::complex<T>> Numbers() {
  using Limits = std::numeric_limits<T>;
  const T overflows = std::log(Limits::max()) + T{0.5};
  std::vector<T> parts = {Limits::quiet_NaN()};
  for (const T part :
       {T{0}, T{0.6}, T{0.8}, T{1}, T{2.5}, T{30}, T{1e-5}, T{1e10}, overflows, 3 * overflows,
        1 + Limits::epsilon(), Limits::min(), Limits::denorm_min() * 5, Limits::max(), Limits::infinity()}) {
    parts.insert(parts.end(), {part, -part});
  }
  std::vector<std::complex<T>> numbers;
  for (const T real : parts) {
    for (const T imaginary : parts) numbers.emplace_back(real, imaginary);
  }
  return numbers;
}

/// NaN, infinities and signs must be the same, and the rest within that many units in the last place.
template <class T>
bool IsClose(T actual, T expected, int units) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(actual) || std::isnan(expected)) return std::isnan(actual) && std::isnan(expected);
  if (std::signbit(actual) != std::signbit(expected)) return false;
  if (units > 0 && actual == 0 && MayBeFlushed(expected)) return true;
  if (std::isinf(actual) || std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         static_cast<T>(units) * std::max(std::abs(expected) * Limits::epsilon(), Limits::denorm_min());
}

template <class Operand, class F>
void CheckClose(const std::vector<Operand>& operands, int units, F functions) {
  const auto results = Map(operands, functions);
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const auto expected = functions(operands[index]);
    for (std::size_t function = 0; function < expected.size(); ++function) {
      const auto got = results[index][function];
      const auto wanted = expected[function];
      if (IsClose(got.real(), wanted.real(), units) && IsClose(got.imag(), wanted.imag(), units)) continue;
      CAPTURE(operands[index], function, got, wanted);
      FAIL("a result differs from the host's");
    }
  }
}

TEMPLATE_TEST_CASE("complex products and quotients have the host's bits", "", float, double) {
  using Pair = std::array<std::complex<TestType>, 2>;
  const auto numbers = Numbers<TestType>();
  std::mt19937 engine(2);
  std::vector<Pair> pairs(20'000);
  for (Pair& pair : pairs) pair = {numbers[engine() % numbers.size()], numbers[engine() % numbers.size()]};
  CheckClose(pairs, 0, [](Pair p) {
    return std::array{p[0] * p[1], p[0] / p[1], p[0].real() / p[1], p[0] * p[1].imag()};
  });
}

TEMPLATE_TEST_CASE("complex functions follow the host at zeros, infinities and overflow", "", float, double) {
  using Complex = std::complex<TestType>;
  auto numbers = Numbers<TestType>();
  std::erase_if(numbers, [](Complex z) { return MayBeFlushed(z.real()) || MayBeFlushed(z.imag()); });
  CheckClose(numbers, 16, [](Complex z) {
    return std::array{Complex(std::abs(z), std::arg(z)),
                      std::proj(z),
                      std::exp(z),
                      std::log(z),
                      std::log10(z),
                      std::sqrt(z),
                      std::sin(z),
                      std::cos(z),
                      std::tan(z),
                      std::sinh(z),
                      std::cosh(z),
                      std::tanh(z),
                      std::asin(z),
                      std::acos(z),
                      std::atan(z),
                      std::asinh(z),
                      std::acosh(z),
                      std::atanh(z)};
  });
}

TEST_CASE("complex powers") {
  using Complex = std::complex<double>;
  const double infinity = std::numeric_limits<double>::infinity();
  const std::vector<Complex> bases = {{0, 0},         {-0.0, 0},      {1, 0},  {infinity, 0},
                                      {0, -infinity}, {1e300, 1e299}, {2, 0.5}};
  CheckClose(bases, 64, [](Complex z) {
    return std::array{std::pow(z, Complex(2, 0)), std::pow(z, Complex(0, 0)), std::pow(z, Complex(-3, 0)),
                      std::pow(z, 2.5), std::pow(z, 3)};
  });
}

}  // namespace
}  // namespace pbricks::test
