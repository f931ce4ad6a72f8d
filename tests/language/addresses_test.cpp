// A kernel works on copies of host memory. Where that could show, it runs on the host instead.
#include <algorithm>
#include <array>
#include <string>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

/// Requires that `f` runs on `native` for that reason, and gives what a plain call does.
template <class F>
void RequireNative(const std::string& reason, const F& f) {
  std::vector<long> results(4, -1);
  const Report report = GpuBrick([&f](OutputStream<long> out) { out.Write(f(out.X())); }).GetResults(results);
  CAPTURE(report.fallback_reason);
  CHECK(report.provider == "native");
  CHECK(Contains(report.fallback_reason, reason));
  for (int index = 0; index < 4; ++index) CHECK(results[index] == static_cast<long>(f(index)));
}

struct Padding {
  std::array<int, 3> values = {1, 2, 3};
};

template <class Derived>
struct Mixin {  // NOLINT(bugprone-crtp-constructor-accessibility): the usual form is what is tested
  int scale = 10;
  int Scaled() const { return scale * static_cast<const Derived&>(*this).values[1]; }
};

struct Mixed : Padding, Mixin<Mixed> {};

TEST_CASE("addresses from two captures are related on the host") {
  std::array<int, 4> values = {1, 20, 300, 4000};
  const int& self = values[1];
  const int* chosen = &values[2];
  RequireNative("addresses", [&](int v) {
    for (const int& other : values) v += &other != &self ? other : 0;
    return v;
  });
  RequireNative("addresses", [&](int v) { return &values[v] == chosen; });
  RequireNative("addresses", [&](int v) { return &values[v] < chosen; });
  RequireNative("addresses", [&](int v) { return v + (chosen - values.data()); });
  RequireNative("addresses", [&](int v) { return &values[v] - &self; });

  const std::string text = "short";
  RequireNative("addresses", [&](int v) { return v + text.capacity(); });
}

TEST_CASE("two streams may be the same memory") {
  const std::vector<int> values = Iota(4);
  std::vector<int> same(4);
  GpuBrick([](GatherStream<int> a, GatherStream<int> b, OutputStream<int> out) {
    out.Write(&a[out.X()] == &b[2] ? 1 : 0);
  }).GetResults(values, values, same);
  CHECK(same == std::vector{0, 0, 1, 0});
}

TEST_CASE("addresses within one object stay in the kernel") {
  std::array<int, 5> first = {1, 3, 5, 7, 9};
  std::array<int, 3> second = {2, 4, 6};
  const int* optional = nullptr;
  RequireMatchesHost(Iota(12), [&](int v) { return std::ranges::lower_bound(first, v) - first.begin(); });
  RequireMatchesHost(Iota(12), [&](int v) { return optional == nullptr ? v : -v; });
  RequireMatchesHost(Iota(12), [&](int v) { return std::max(first[v % 5], second[v % 3]); });
  RequireMatchesHost(Iota(12), [&](int v) {
    const int* end = v % 2 == 0 ? first.end() : second.end();
    int total = 0;
    for (const int* at = v % 2 == 0 ? first.begin() : second.begin(); at != end; ++at) total += *at;
    return total;
  });
  RequireMatchesHost(Iota(12), [&](int v) {
    const int* least = &v;
    if (first[2] < v) least = &first[2];
    return least == &v;
  });
}

TEST_CASE("a reference to a second base reaches the whole object") {
  const Mixed whole;
  const Mixin<Mixed>& base = whole;
  RequireNative("before the object", [&](int v) { return v + base.Scaled(); });
  RequireMatchesHost(Iota(4), [&](int v) { return v + whole.Scaled(); });
  RequireMatchesHost(Iota(3), [&](int v) { return whole.scale + whole.values[v]; });
}

}  // namespace
}  // namespace pbricks::test
