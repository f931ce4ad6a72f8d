#include <algorithm>
#include <array>
#include <bitset>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <string_view>
#include <tuple>
#include <typeinfo>
#include <variant>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

using Values = std::array<int, 33>;

Values Scrambled(int seed) {
  Values values{};
  std::minstd_rand engine(seed);
  std::generate(values.begin(), values.end(), [&] { return static_cast<int>(engine() % 50); });
  return values;
}

TEST_CASE("sorting and searching") {
  RequireMatchesHost(Iota(100, 1), [](int seed) {
    Values values = Scrambled(seed);
    std::nth_element(values.begin(), values.begin() + 16, values.end());
    const int median = values[16];
    std::sort(values.begin(), values.end(), std::greater());
    const auto [first, last] = std::equal_range(values.begin(), values.end(), median, std::greater());
    std::fill(std::unique(values.begin(), values.end()), values.end(), static_cast<int>(last - first));
    return values;
  });
}

TEST_CASE("permuting and accumulating") {
  RequireMatchesHost(Iota(100, 1), [](int seed) {
    Values values = Scrambled(seed);
    std::make_heap(values.begin(), values.end());
    std::rotate(values.begin(), values.begin() + seed % 33, values.end());
    std::next_permutation(values.begin(), values.end());
    std::reverse(values.begin(),
                 std::partition(values.begin(), values.end(), [](int v) { return v % 2 == 0; }));
    Values sums{};
    std::inclusive_scan(values.begin(), values.end(), sums.begin());
    sums[0] = std::inner_product(values.begin(), values.end(), sums.begin(),
                                 std::gcd(seed, 84) + std::midpoint(seed, 9));
    return sums;
  });
}

TEST_CASE("optional, variant, tuple and bitset") {
  RequireMatchesHost(Iota(100), [](int v) {
    std::variant<std::monostate, char, float, std::pair<int, double>> any;
    if (v % 4 == 1) any = 'x';
    if (v % 4 == 2) any = 0.5F * static_cast<float>(v);
    if (v % 4 == 3) any = std::pair(v, 0.25);
    const auto size = std::visit([](const auto& held) { return sizeof(held); }, any);
    std::optional<std::tuple<int, float>> found;
    if (const float* real = std::get_if<float>(&any)) found.emplace(v, *real);
    const auto [number, half] = found.value_or(std::tuple(-1, 0.0F));
    std::bitset<100> bits(v);
    bits <<= v;
    return std::array<double, 3>{1.0 * size, number + 1.0 * half, 1.0 * bits.flip(v / 2).count()};
  });
}

TEST_CASE("calendars and number parsing") {
  RequireMatchesHost(Iota(400, 11'000), [](int day) {
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day))};
    std::array<char, 12> text{};
    const char* end = std::to_chars(text.begin(), text.end(),
                                    static_cast<int>(date.year()) * 100 + static_cast<unsigned>(date.month()))
                          .ptr;
    int parsed = 0;
    std::from_chars(text.data(), end, parsed, 16);
    return parsed;
  });
}

TEST_CASE("random engines and uniform distributions") {
  RequireMatchesHost(Iota(40, 1), [](int seed) {
    std::mt19937_64 twister(seed);
    std::ranlux24_base luxury(seed);
    std::array<int, 9> order{};
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), twister);
    return std::array<double, 4>{
        std::uniform_real_distribution(2.0, 3.0)(twister), std::uniform_real_distribution<float>()(luxury),
        1.0 * std::uniform_int_distribution<std::int64_t>(-5, 1'000'000'000'000)(twister),
        order[3] + 0.5 * std::bernoulli_distribution(0.3)(luxury)};
  });
}

TEST_CASE("distributions that need math functions") {
  const auto draw = [](int seed) {
    std::minstd_rand engine(seed * 7919);
    const double normal = std::normal_distribution(1.0, 2.0)(engine);
    const double gamma = std::gamma_distribution(2.5)(engine);
    return normal + gamma + std::poisson_distribution(3.0)(engine);
  };
  const std::vector<double> results = Map(Iota(50, 1), draw);
  for (int i = 0; i < 50; ++i) REQUIRE(std::abs(results[i] - draw(i + 1)) < 1e-12);
}

TEST_CASE("std::hash gives the host's values") {
  RequireMatchesHost(Iota(27), [](int v) {
    const std::string_view text = "a quick test of \xff\x80 all bytes";
    return std::array{std::hash<std::string_view>()(text.substr(v)), std::hash<double>()(v / 3.0),
                      std::hash<float>()(-0.5F * static_cast<float>(v)), std::hash<std::bitset<70>>()(v)};
  });
}

TEST_CASE("types that are chosen at run time are told apart") {
  struct Apple {};
  struct Pear {};
  RequireMatchesHost(Iota(9), [](int v) {
    const std::array<const std::type_info*, 3> types = {&typeid(Apple), &typeid(Pear), &typeid(Apple)};
    return *types[v % 3] == *types[v / 3] ? 1 : 0;
  });
}

}  // namespace
}  // namespace pbricks::test
