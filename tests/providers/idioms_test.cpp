// Sequences of plain operations that a driver's optimiser may replace by one of its own. Each has operands
// to itself, because a value with several uses often keeps its sequence from being recognised.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

/// Runs each idiom on every pair of the values.
template <class T, class... Idioms>
void CheckIdioms(const std::vector<T>& values, Idioms... idioms) {
  constexpr std::size_t kCount = sizeof...(idioms);
  using Operands = std::array<std::array<T, 2>, kCount>;
  std::vector<Operands> pairs;
  for (const T a : values) {
    for (const T b : values) pairs.emplace_back().fill({a, b});
  }
  const auto apply = [idioms...](const Operands& operands) {
    std::array<T, kCount> results{};
    std::size_t own = 0;
    ((results[own] = static_cast<T>(idioms(operands[own][0], operands[own][1])), ++own), ...);
    return results;
  };
  const auto results = Map(pairs, apply);
  for (std::size_t idiom = 0; idiom < kCount; ++idiom) {
    const auto agrees = [&](const Operands& operands, const std::array<T, kCount>& actual) {
      using Bytes = std::array<char, sizeof(T)>;
      const T expected = apply(operands)[idiom];
      return std::bit_cast<Bytes>(actual[idiom]) == std::bit_cast<Bytes>(expected) ||
             (std::isnan(actual[idiom]) && std::isnan(expected));
    };
    const auto [operands, actual] = std::ranges::mismatch(pairs, results, agrees);
    if (operands != pairs.end())
      UNSCOPED_INFO("idiom " << idiom << " of " << +(*operands)[0][0] << " and " << +(*operands)[0][1]
                             << " gives " << +(*actual)[idiom]);
    CHECK((operands == pairs.end()));
  }
}

template <class U>
std::vector<U> Integers() {
  std::vector<U> values;
  std::mt19937_64 engine(1);
  for (const int bits : {0, 1, 3, 7, 8, 15, 16, 31, 32, 40, 53, 63}) {
    const std::uint64_t power = std::uint64_t{1} << bits;
    for (const std::uint64_t value : {power, power - 1, -power, power | engine() % power})
      values.push_back(static_cast<U>(value));
  }
  return values;
}

template <class U>
U Reversed(U x, int piece) {
  U result = 0;
  for (int at = 0; at < std::numeric_limits<U>::digits; at += piece)
    result |= static_cast<U>(static_cast<U>(x >> at & ((1 << piece) - 1)) << (8 * sizeof(U) - piece - at));
  return result;
}

TEMPLATE_TEST_CASE("Idioms on integers", "", std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t) {
  using U = TestType;
  using S = std::make_signed_t<U>;
  static constexpr U kMost = std::numeric_limits<U>::max();
  static constexpr auto kLimit = [](U sign) { return static_cast<S>(sign) < 0 ? kMost / 2 + 1 : kMost / 2; };
  // clang-format off
  CheckIdioms(Integers<U>(),
      [](U a, U b) { return U(a + b) < a ? kMost : U(a + b); },
      [](U a, U b) { return std::min(a, U(~b)) + b; },
      [](U a, U b) { return a > b ? a - b : 0; },
      [](U a, U b) { return std::max(a, b) - b; },
      [](U a, U b) { return a - std::min(a, b); },
      [](U a, U) { return a < 7 ? 0 : a - 7; },
      [](U a, U) { return a + U(a != kMost); },
      [](U a, U b) { S sum = 0; return __builtin_add_overflow(S(a), S(b), &sum) ? U(kLimit(a)) : U(sum); },
      [](U a, U b) { S rest = 0; return __builtin_sub_overflow(S(a), S(b), &rest) ? U(kLimit(a)) : U(rest); },
      [](U a, U b) { U product = 0; return __builtin_mul_overflow(a, b, &product) ? kMost : product; },
      [](U a, U b) { return a > b ? a - b : b - a; },
      [](U a, U) { return S(a) < 0 ? U(0) - a : a; },
      [](U a, U b) { return int(S(a) > S(b)) - int(S(a) < S(b)); },
      [](U a, U) { return std::clamp<S>(S(a), -100, 100); },
      [](U a, U b) { return (a & b) + ((a ^ b) >> 1); },
      [](U a, U b) { return a << 5 | b >> (8 * sizeof(U) - 5); },
      [](U a, U b) { return std::rotl(a, int(b % 64)); },
      [](U a, U) { return std::rotr(a, 8); },
      [](U a, U) { return (a & 255) << 8 | (a >> 8 & 255); },
      [](U a, U) { return Reversed(a, 8); },
      [](U a, U) { return Reversed(a, 1); },
      [](U a, U b) { return std::bit_width(a) + 2 * std::countr_zero(b); },
      [](U a, U) { return (a & (a - 1)) == 0; },
      [](U a, U) { return std::popcount(a); },
      [](U a, U b) { return (a & 1) * 12 + b % 2 * b; },
      [](U a, U b) { return (a & 1) != 0 ? b : 5; },
      [](U a, U b) { return a % (kMost / 3) / 7 + b % 11; },
      [](U a, U b) { return S(a) / -7 + S(b) % 16; },
      [](U a, U b) { return b == 0 ? 0 : a / b + 3 * (a % b) + U(~a) % b; },
      [](U a, U b) { return b == 0 || b == kMost ? U(0) : U(U(S(a) / S(b)) * 3U + U(S(a) % S(b))); });
  // clang-format on
}

TEMPLATE_TEST_CASE("Idioms on reals", "", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  for (const T value :
       {T{0}, T{1}, T{0.1}, T{3}, T{1e9}, 7 * Limits::denorm_min(), Limits::min(), Limits::infinity()})
    values.insert(values.end(), {value, -value});
  // clang-format off
  CheckIdioms(values,
      [](T a, T b) { return a < b ? a : b; },
      [](T a, T) { return a > 0 ? a : 0; },
      [](T a, T) { return a < 0 ? a : 0; },
      [](T a, T) { return std::max(-T{0}, a); },
      [](T a, T) { return std::min(a, T{1}); },
      [](T a, T) { return a >= -2 ? a : -2; },
      [](T a, T) { return std::clamp(a, T{0}, T{1}); },
      [](T a, T) { return std::clamp(a, T{-1}, T{1}); },
      [](T a, T) { return std::fmin(a, T{1}); },
      [](T a, T) { return std::fmin(std::fmax(a, T{0}), T{1}) + T{0}; },
      [](T a, T) { return a < 0 ? -a : a; },
      [](T a, T b) { return std::signbit(b) ? -std::abs(a) : std::abs(a); },
      [](T a, T b) { return std::isnan(a) ? b : a; },
      [](T a, T b) { return a == b ? T{1} : T{0}; },
      [](T a, T) { return a - std::floor(a); },
      [](T a, T) { return a / T{2147483646.0}; },
      [](T a, T) { return a / T{0}; },
      [](T a, T) { return T{0} / a; },
      [](T a, T) { return 1 / std::sqrt(a); });
  // clang-format on
}

TEMPLATE_TEST_CASE("An integer is rounded on its way through a real", "", float, double) {
  using T = TestType;
  using S = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  using U = std::make_unsigned_t<S>;
  constexpr S kGap = S{1} << std::numeric_limits<T>::digits;
  // clang-format off
  CheckIdioms(std::vector<S>{0, 1, kGap, kGap + 1, kGap + 3, 50 * kGap + 33},
      [](S a, S) { return S(T(a)); },
      [](S a, S) { return U(T(U(a))); },
      [](S a, S) { return U(T(a)); },
      [](S a, S) { return S(T(U(a))); },
      [](S a, S) { return S(std::floor(T(-a))); },
      [](S a, S) { return S(double(float(a))); },
      [](S a, S) { return S(float(double(a))); },
      [](S a, S b) { return T(a) == T(b); },
      [](S a, S b) { return T(U(a)) < T(U(b)); },
      [](S a, S) { return T(a) > T(kGap); },
      [](S a, S b) { return S(std::fmax(T(a), T(b))); });
  // clang-format on
}

TEMPLATE_TEST_CASE("A real loses its fraction and its zero's sign on its way through an integer", "", float,
                   double) {
  using T = TestType;
  // clang-format off
  CheckIdioms(std::vector<T>{-0.75, -0.0, 0, 0.5, 2.5, 127.5},
      [](T a, T) { return std::int8_t(a); },
      [](T a, T) { return std::uint16_t(a); },
      [](T a, T) { return std::int32_t(a); },
      [](T a, T) { return std::uint32_t(a); },
      [](T a, T) { return std::int64_t(a); },
      [](T a, T) { return std::uint64_t(a); },
      [](T a, T) { return std::int32_t(std::ceil(a)); },
      [](T a, T) { return a - T(std::int32_t(a)); },
      [](T a, T b) { return -std::int32_t(a) * (a < b); },
      [](T a, T b) { return b * T(a < b); },
      [](T a, T b) { return -T(a < b); });
  // clang-format on
}

}  // namespace
}  // namespace pbricks::test
