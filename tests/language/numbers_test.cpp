// Integer widths, <bit>, and the exact part of <cmath>.
#include <array>
#include <bit>
#include <cmath>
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

TEST_CASE("128-bit integers are divided, whatever their digits") {
  // Digits at the ends of their range make the guesses of a long division wrong.
  constexpr std::array<Word, 7> kDigits = {0, 0, 1, 0x7fffffff, 0x80000000, 0xfffffffe, 0xffffffff};
  std::mt19937_64 engine(3);
  std::vector<Pair<Wide>> pairs(40'000);
  for (Pair<Wide>& pair : pairs) {
    for (Wide& number : pair) {
      for (int place = 0; place < 4; ++place)
        number = number << 32 | (engine() % 4 == 0 ? engine() >> 32 : kDigits[engine() % 7]);
    }
    pair[1] = std::max<Wide>(pair[1] >> (engine() % 3 * 32 + engine() % 2 * (engine() % 64)), 1);
  }
  RequireMatchesHost(pairs, [](Pair<Wide> p) {
    const auto a = static_cast<__int128>(p[0] | 1);
    const auto b = static_cast<__int128>(p[1]);
    return std::bit_cast<std::array<Word, 8>>(
        std::array{p[0] / p[1], p[0] % p[1], static_cast<Wide>(a / b), static_cast<Wide>(a % b)});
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

TEST_CASE("128-bit integers are reduced") {
  const auto wide = [](int v) { return static_cast<__int128>(v - 400) * 0x123456789abcdef * 0x9876543; };
  __int128 sum = 5;
  __int128 lowest = 0;
  Wide highest = 0;
  Wide product = 1;
  Strict([wide](InputStream<int> in, Reduce<__int128> s, Reduce<__int128> l, Reduce<Wide> h, Reduce<Wide> p) {
    s.Sum(wide(in.Current()));
    l.Min(wide(in.Current()));
    h.Max(wide(in.Current()));
    p.Mul(wide(in.Current()) | 1);
  }).GetResults(Iota(1001), sum, lowest, highest, product);
  __int128 expected_sum = 5;
  Wide expected_product = 1;
  for (const int v : Iota(1001)) {
    expected_sum += wide(v);
    expected_product *= wide(v) | 1;
  }
  CHECK((sum == expected_sum && lowest == wide(0)));
  CHECK((highest == static_cast<Wide>(wide(399)) && product == expected_product));
}

#ifdef __clang__
// GCC's runtime library has these only from version 13. The native code that calls them never runs here.
asm(".weak __truncsfbf2, __truncdfbf2");

TEST_CASE("__bf16 is the upper half of a float, rounded to even") {
  const auto convert = [](double x) {
    const auto narrow = static_cast<__bf16>(static_cast<float>(x));
    return std::array<float, 3>{narrow, static_cast<__bf16>(x), static_cast<__bf16>(narrow * narrow)};
  };
  const float infinity = std::numeric_limits<float>::infinity();
  std::vector<std::array<float, 3>> results(5);
  const std::vector<double> inputs = {1.5, 0x1.01p0, 0x1.03p0, -0x1.0100000001p0, 0x1.ffp127};
  Strict([convert](InputStream<double> in, OutputStream<std::array<float, 3>> out) {
    out.Write(convert(in.Current()));
  }).GetResults(inputs, results);
  CHECK(results == std::vector<std::array<float, 3>>{{1.5, 1.5, 2.25},
                                                     {1, 1, 1},
                                                     {0x1.04p0, 0x1.04p0, 0x1.08p0},
                                                     {-1, -0x1.02p0, 1},
                                                     {infinity, infinity, infinity}});
}
#endif

}  // namespace
}  // namespace pbricks::test
