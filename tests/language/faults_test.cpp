// Each mistake is a KernelError that names the lowest element and the line.
#include <algorithm>
#include <array>
#include <cassert>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <limits>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

/// Requires that element `index` of 0..99 is the first to fault, on that line and with that text.
template <class F>
void RequireFault(std::int64_t index, const std::string& text, int line, F f) {
  const auto error = Thrown<KernelError>([&] { Map(Iota(100), f); });
  const std::string message = error.what();
  CAPTURE(message, text, line);
  CHECK(error.Index() == index);
  CHECK(Contains(message, text));
  CHECK(Contains(message, "faults_test.cpp:" + std::to_string(line) + ":"));
}

struct Overheated {};

constexpr int kRequireLine = __LINE__ + 2;
void Require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

constexpr int kDieLine = __LINE__ + 6;
[[noreturn]] void Die(const char* format, ...) {  // NOLINT(*-variadic-function*, cert-dcl50-cpp)
  std::va_list arguments;
  va_start(arguments, format);
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
  std::_Exit(1);
}

constexpr int kGiveUpLine = __LINE__ + 3;
void GiveUp(const std::string& message) {
  std::cerr << "giving up: " << message << '\n';
  std::abort();
}

constexpr int kDepthLine = __LINE__ + 1;
int Depth(int n) { return n == 0 ? 0 : 1 + Depth(n - 1); }

TEST_CASE("a throw gives its message or its type") {
  RequireFault(7, "too hot", __LINE__ + 1, [](int v) {
    if (v % 10 == 7) throw std::range_error("too hot");
    return v;
  });
  RequireFault(51, "Overheated", __LINE__, [](int v) { return v > 50 ? throw Overheated() : v; });
}

TEST_CASE("a message may come from the caller") {
  RequireFault(30, "second", kRequireLine, [](int v) {
    Require(v < 60, "first");
    Require(v < 30, "second");
    return v;
  });
}

TEST_CASE("building the message does not keep a kernel on the host") {
  RequireFault(9, "bad value ", __LINE__ + 1, [](int v) {
    if (v == 9) throw std::runtime_error("bad value " + std::to_string(v));
    return v;
  });
  RequireFault(4, "pressure ", __LINE__ + 4, [](int v) {
    if (v == 4) {
      std::ostringstream text;
      text << "pressure " << v << " is negative";
      throw std::runtime_error(text.str());
    }
    return v;
  });
}

TEST_CASE("the standard library's checks name the caller's line") {
  RequireFault(3, "array::at", __LINE__, [](int v) { return std::array{1, 2, 3}.at(v); });
  RequireFault(5, "bad_optional_access", __LINE__ + 2, [](int v) {
    const std::optional<int> small = v < 5 ? std::optional(v) : std::nullopt;
    return small.value();
  });
}

TEST_CASE("a shape is indexed, made and checked in a kernel") {
  const Shape shape{3, 4};
  CHECK(Map(Iota(2), [shape](int v) { return shape[v] + Shape{v, 5}.Size(); }) ==
        std::vector<std::int64_t>{3, 9});
  RequireFault(2, "axis", __LINE__, [shape](int v) { return shape[v]; });
  RequireFault(7, "negative length", __LINE__, [](int v) { return Shape{6 - v, 2}.Size(); });
}

TEST_CASE("assert and abort stop the element") {
  RequireFault(12, "v != 12", __LINE__, [](int v) { return assert(v != 12), v; });
  RequireFault(98, "abort", __LINE__, [](int v) { return v == 98 ? std::abort(), 0 : v; });
}

TEST_CASE("an error path that prints and ends the program is a fault with that text") {
  RequireFault(3, "negative volume", __LINE__ + 3, [](int v) {
    if (v == 3) {
      std::fprintf(stderr, "negative volume in cell %d\n", v);
      std::exit(3);  // NOLINT(concurrency-mt-unsafe)
    }
    return v;
  });
  RequireFault(8, "no root for", __LINE__ + 3, [](int v) {
    if (v == 8) {
      std::cerr << "no root for " << v << '\n' << std::flush;
      std::abort();
    }
    return v;
  });
  RequireFault(61, "too large", kDieLine, [](int v) { return v > 60 ? Die("%d is too large", v), 0 : v; });
  RequireFault(5, "giving up", kGiveUpLine,
               [](int v) { return v == 5 ? GiveUp("at " + std::to_string(v)), 0 : v; });
  RequireFault(2, "quick_exit", __LINE__, [](int v) { return v == 2 ? std::quick_exit(1), 0 : v; });
}

TEST_CASE("an error's text may quote positions and elements") {
  const auto brick = Strict([](Item item, GatherStream<int> mass) {
    if (mass[item.X()] < 5) return;
    std::cerr << "too heavy: cell " << item.X() << " follows " << mass[item.X() - 1] << '\n';
    std::abort();
  });
  const auto error = Thrown<KernelError>([&] { brick.GetResults(Shape{9}, Iota(9)); });
  CHECK(error.Index() == 5);
  CHECK(Contains(error.what(), "too heavy"));
}

TEST_CASE("a division faults on zero and on overflow") {
  RequireFault(20, "zero", __LINE__, [](int v) { return 100 % (v - 20); });
  constexpr int kLowest = std::numeric_limits<int>::min();
  RequireFault(2, "", __LINE__, [](int v) { return (kLowest + v % 2) / (v - 3); });
}

TEST_CASE("local arrays, tables and captured arrays are checked") {
  RequireFault(6, "local array", __LINE__ + 2, [](int v) {
    std::array<int, 6> local{};
    local[v] = v;
    return local[v / 2];
  });
  static constexpr std::array<char, 40> kTable = {1, 2, 3};
  RequireFault(40, "table", __LINE__, [](int v) { return kTable[v]; });
  std::array<double, 9> captured{};
  RequireFault(4, "table", __LINE__, [&](int v) { return captured[3 - v]; });
  RequireFault(8, "table", __LINE__, [&](int v) { return v < 8 ? 1 : captured[std::size_t{1} << 40]; });
}

TEST_CASE("an access is checked although its value could be known without it") {
  static constexpr std::array kPrimes = {2, 3, 5, 7};
  static constexpr std::array<int, 6> kZeros{};
  static constexpr std::array kOnly = {9};
  RequireFault(4, "table", __LINE__, [](int v) { return kPrimes[v] == 5 ? 1 : 0; });
  RequireFault(6, "table", __LINE__, [](int v) { return kZeros[v]; });
  RequireFault(1, "table", __LINE__, [](int v) { return kOnly[v]; });
  RequireFault(3, "local array", __LINE__ + 2, [](int v) {
    std::array<int, 3> local;  // NOLINT(*-member-init)
    return local[v] = v, local[v];
  });
  RequireFault(5, "local array", __LINE__ + 3, [](int v) {
    std::array local = {v, 1, 2};
    const int* first = local.data();
    return v == 5 ? first[3] : first[0];
  });
  RequireFault(3, "local array", __LINE__ + 2, [](int v) {
    const std::array local = {0, 1, 2};
    return *std::find(local.begin(), local.end(), v);
  });
  RequireFault(7, "local array", __LINE__ + 2, [](int v) {
    std::array<char, 10> local{};
    std::memcpy(&local[v], &v, sizeof v);
    return int{local[0]};
  });
}

TEST_CASE("an unrolled loop that runs one step too far is caught") {
  RequireFault(0, "local array", __LINE__ + 3, [](int v) {
    std::array<int, 4> local{v, 1, 2, 3};
    int total = 0;
    for (int i = 0; i <= 4; ++i) total += local[i];
    return total;
  });
}

TEST_CASE("a pointer cannot walk out of its stream") {
  std::vector<int> memory(8, 1);
  const auto brick = Strict([](Item item, ScatterStream<int> s) { (&s[0])[item.X()] = 0; });
  CHECK(Thrown<KernelError>([&] { brick.GetResults(Shape{8}, std::span(memory).first(6)); }).Index() == 6);
  CHECK(memory[6] + memory[7] == 2);
}

TEST_CASE("a faulting element does not go on to loop for ever") {
  RequireFault(0, "zero", __LINE__ + 1, [](int v) {
    const unsigned step = 64 / v;
    unsigned count = 0;
    for (unsigned at = 0; v < 64 && at != 64 * step; at += step) ++count;
    return count;
  });
}

TEST_CASE("recursion stops at the depth that the options allow") {
  const auto depth = [](int n) { return Depth(n); };
  RequireFault(64, "recurs", kDepthLine, depth);
  CHECK(Map(Iota(100), depth, {.recursion_depth = 100}) == Iota(100));
}

}  // namespace
}  // namespace pbricks::test
