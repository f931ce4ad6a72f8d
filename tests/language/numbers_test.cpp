// Integer widths, <bit>, the exact part of <cmath>, and complex numbers.
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <random>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

using Word = std::uint64_t;
using Wide = unsigned __int128;

template <class T>
using Pair = std::array<T, 2>;

template <class T>
std::vector<Pair<T>> Pairs(const std::vector<T>& values) {
  std::vector<Pair<T>> pairs;
  for (const T a : values) {
    for (const T b : values) pairs.push_back({a, b});
  }
  return pairs;
}

std::vector<Word> Words() {
  std::vector<Word> words = {0,          1,          2,          63,       64,           127,
                             0x7fffffff, 0x80000000, 0xffffffff, ~Word{0}, Word{1} << 63};
  std::mt19937_64 engine(1);
  for (int i = 0; i < 12; ++i) words.push_back(engine() >> (i * 3));
  return words;
}

template <class T>
std::vector<T> Reals() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> reals = {Limits::quiet_NaN()};
  for (const T value : {T{0}, T{0.5}, T{1}, T{2.5}, T{1} / 3, T{7}, T{1e10}, Limits::epsilon() / 3,
                        Limits::denorm_min() * 5, Limits::min(), Limits::max(), Limits::infinity()}) {
    reals.push_back(value);
    reals.push_back(-value);
  }
  return reals;
}

/// The bits of a number, with one pattern for every NaN, so that the sign of zero counts.
Word Bits(double value) { return std::isnan(value) ? 1 : std::bit_cast<Word>(value); }

TEST_CASE("narrow integers wrap and keep their sign") {
  RequireMatchesHost(Pairs(Words()), [](Pair<Word> p) {
    const auto a = static_cast<std::int8_t>(p[0]);
    const auto b = static_cast<std::uint16_t>(p[1]);
    const auto c = static_cast<std::int16_t>(a * 200 + b);
    return std::array<int, 5>{c >> 3, static_cast<std::uint8_t>(a / 3), c % 7, std::abs(a), a < c ? 1 : 0};
  });
}

TEST_CASE("the functions of <bit> and the overflow builtins") {
  RequireMatchesHost(Pairs(Words()), [](Pair<Word> p) {
    const auto [a, b] = p;
    const auto small = static_cast<std::uint16_t>(a);
    std::int64_t product = 0;
    int difference = 0;
    const bool too_large =
        __builtin_mul_overflow(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b), &product);
    const bool too_far = __builtin_sub_overflow(static_cast<int>(a), static_cast<int>(b), &difference);
    return std::array<Word, 10>{
        std::rotl(a, static_cast<int>(b % 200) - 100),
        std::rotr(small, static_cast<int>(b % 32)),
        static_cast<Word>(std::popcount(a) + 100 * std::countl_zero(small) + 10'000 * std::countr_one(a)),
        std::bit_floor(a),
        __builtin_bswap64(a),
        __builtin_bswap16(small),
        a + b < a ? ~Word{0} : a + b,
        too_large ? 1 : static_cast<Word>(product),
        too_far ? 1 : static_cast<Word>(difference),
        static_cast<Word>((a <=> b) < 0)};
  });
}

TEST_CASE("128-bit integers") {
  RequireMatchesHost(Pairs(Words()), [](Pair<Word> p) {
    const Wide a = Wide{p[0]} << 64 | p[1];
    const Wide b = Wide{p[1]} * p[0] + 3;
    const auto negative = static_cast<__int128>(a);
    const std::array<Wide, 9> wide = {a + b,
                                      a - b,
                                      a * b,
                                      a / b,
                                      a % b,
                                      a << (p[1] % 128),
                                      static_cast<Wide>(negative >> (p[1] % 128)),
                                      static_cast<Wide>(negative / 1000),
                                      static_cast<Wide>(static_cast<double>(p[0]) * 1e15)};
    std::array<Word, 22> words = {a < b, negative < static_cast<__int128>(b),
                                  Bits(static_cast<double>(negative)), Bits(static_cast<float>(a))};
    for (std::size_t i = 0; i < wide.size(); ++i) {
      words[4 + 2 * i] = static_cast<Word>(wide[i]);
      words[5 + 2 * i] = static_cast<Word>(wide[i] >> 64);
    }
    return words;
  });
}

TEST_CASE("_Float16 rounds as on the host") {
  RequireMatchesHost(Iota<float>(300, -150), [](float v) {
    const auto half = static_cast<_Float16>(v / 7);
    const _Float16 result = half * half - static_cast<_Float16>(0.1);
    return static_cast<float>(result > half ? result : -half);
  });
}

TEMPLATE_TEST_CASE("the exact functions of <cmath>", "", float, double) {
  using T = TestType;
  RequireMatchesHost(Pairs(Reals<T>()), [](Pair<T> p) {
    const auto [x, y] = p;
    int exponent = 0;
    T whole = 0;
    const int count = std::abs(y) < 10 ? static_cast<int>(y * 40) : std::signbit(y) ? -1100 : 1 << 30;
    const T bounded = std::abs(x) < 1e15 ? x : 0;
    return std::array<Word, 19>{Bits(std::frexp(x, &exponent)),
                                static_cast<Word>(exponent),
                                Bits(std::modf(x, &whole)),
                                Bits(whole),
                                Bits(std::ldexp(x, count)),
                                Bits(std::logb(x)),
                                static_cast<Word>(std::ilogb(x)),
                                Bits(std::nextafter(x, y)),
                                Bits(std::fdim(x, y)),
                                Bits(std::copysign(x, std::isnan(y) ? 1 : y)),
                                Bits(std::round(x)),
                                Bits(std::nearbyint(x)),
                                Bits(std::fma(x, y, x)),
                                Bits(std::sqrt(x)),
                                Bits(1 / std::sqrt(x)),
                                static_cast<Word>(std::lround(bounded) + 3 * std::llrint(bounded)),
                                static_cast<Word>(std::fpclassify(x)),
                                static_cast<Word>(std::isnormal(x) + 2 * std::isfinite(x) +
                                                  4 * std::isunordered(x, y) + 8 * std::islessgreater(x, y)),
                                Bits(std::lerp(x, y, T{0.25}))};
  });
  RequireMatchesHost(Pairs(Iota<T>(30, -14.5)), [](Pair<T> p) {
    int quotient = 0;
    const T rest = std::remquo(p[0] * 3, p[1] * 2, &quotient);
    return Pair<Word>{Bits(rest), static_cast<Word>(quotient % 8)};
  });
}

TEMPLATE_TEST_CASE("complex products and quotients have the host's bits", "", float, double) {
  using T = TestType;
  std::vector<Pair<Pair<T>>> operands;
  const std::vector<Pair<T>> numbers = Pairs(Reals<T>());
  std::mt19937 engine(2);
  for (int i = 0; i < 20'000; ++i)
    operands.push_back({numbers[engine() % numbers.size()], numbers[engine() % numbers.size()]});
  RequireMatchesHost(operands, [](Pair<Pair<T>> p) {
    const std::complex<T> z(p[0][0], p[0][1]);
    const std::complex<T> w(p[1][0], p[1][1]);
    return std::array{Bits((z * w).real()), Bits((z * w).imag()), Bits((z / w).real()), Bits((z / w).imag())};
  });
}

TEST_CASE("complex functions are close to the host's") {
  using Complex = std::complex<double>;
  const auto functions = [](Pair<double> p) {
    const Complex z(p[0] / 3, p[1] / 2);
    return std::array<Complex, 10>{std::polar(std::abs(z), std::arg(z)),
                                   std::exp(z),
                                   std::log(z),
                                   std::sqrt(z),
                                   std::pow(z, Complex(1.5, 1)),
                                   std::sin(z),
                                   std::cos(z),
                                   std::tan(z),
                                   std::cosh(z),
                                   std::tanh(z)};
  };
  const auto inputs = Pairs(Iota<double>(8, -3.5));
  const auto results = Map(inputs, functions);
  double worst = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto expected = functions(inputs[i]);
    for (std::size_t f = 0; f < expected.size(); ++f) {
      const double error = std::abs(results[i][f] - expected[f]) / std::abs(expected[f]);
      if (!(error <= worst)) worst = error;
    }
  }
  CHECK(worst < 1e-14);
}

}  // namespace
}  // namespace pbricks::test
