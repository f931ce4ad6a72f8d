// A kernel works on copies of host memory. Where that could show, it runs on the host instead.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <variant>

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
  RequireMatchesHost(Iota(4), [&](int v) { return v + base.Scaled(); });
  RequireMatchesHost(Iota(4), [&](int v) { return v + whole.Scaled(); });
  RequireMatchesHost(Iota(3), [&](int v) { return whole.scale + whole.values[v]; });
}

TEST_CASE("an address does not leave a kernel, in any form") {
  static constexpr std::array<std::string_view, 2> kNames = {"low", "high"};
  std::vector<std::string_view> labels(2);
  GpuBrick([](OutputStream<std::string_view> out) { out.Write(kNames[out.X()]); }).GetResults(labels);
  CHECK(labels[1].data() == kNames[1].data());

  const auto address = [](int v) { return reinterpret_cast<std::uintptr_t>(kNames[v % 2].data()); };
  RequireNative("address", address);
  RequireNative("address", [address](int v) { return address(v) * 31 >> 9; });
  RequireNative("address", [address](int v) { return static_cast<double>(address(v)) / 2; });
  RequireNative("address", [address](int v) {
    const std::uintptr_t whole = address(0);
    std::array<std::uint16_t, 4> parts{};
    std::memcpy(parts.data(), &whole, sizeof whole);
    return parts[v];
  });

  std::uintptr_t highest = 0;
  GpuBrick([address](Item item, Reduce<std::uintptr_t> r) {
    r.Max(address(item.X()));
  }).GetResults(Shape{2}, highest);
  CHECK(highest == std::max(address(0), address(1)));
}

TEST_CASE("the bits of an address decide nothing in compiled code") {
  std::array<int, 4> values = {5, 6, 7, 8};
  const auto address = [&values](int v) { return reinterpret_cast<std::uintptr_t>(&values[v]); };
  RequireNative("address", [&](int v) { return values[address(v) >> 12 & 3]; });
  RequireNative("address", [&](int v) { return address(v) % 7 == 3; });
  RequireNative("address", [&, second = &values[1]](int v) {
    const int* own = &values[v];
    return std::memcmp(static_cast<const void*>(&own), static_cast<const void*>(&second), sizeof own) == 0;
  });
}

TEST_CASE("a pointer is followed through a union and through numbers") {
  RequireMatchesHost(Iota(40), [](int v) {
    const int twice = 2 * v;
    std::array<std::variant<double, const int*>, 3> slots = {1.5, &v, &twice};
    std::swap(slots[v % 3], slots[v / 3 % 3]);
    const auto slot = (v & 8) != 0 ? slots[0] : slots[1];
    return slot.index() == 1 ? *std::get<1>(slot) : static_cast<int>(std::get<0>(slot));
  });
  RequireMatchesHost(Iota(16), [](int v) {
    const std::array<int, 4> values = {v, 2, 3, 4};
    const std::uintptr_t marked = reinterpret_cast<std::uintptr_t>(&values[v % 4]) | (v / 4);
    return *reinterpret_cast<const int*>(marked & ~std::uintptr_t{3}) +
           static_cast<int>(marked & 3);  // NOLINT(*-int-to-ptr)
  });
}

TEST_CASE("a pointer that cannot be followed is used on the host") {
  RequireNative("computed from", [](int v) {
    const std::array<int, 4> values = {v, 2, 3, 4};
    const std::uintptr_t packed = reinterpret_cast<std::uintptr_t>(&values[v]) | std::uintptr_t(v) << 56;
    return *reinterpret_cast<const int*>(packed & 0xffffffffffff);  // NOLINT(*-int-to-ptr)
  });
  RequireNative("computed from", [](int v) {
    const std::array<int, 2> near = {1, v};
    const std::array<int, 2> far = {v, 4};
    const auto gap =
        reinterpret_cast<std::uintptr_t>(&far[v % 2]) - reinterpret_cast<std::uintptr_t>(&near[v / 2]);
    const volatile std::uintptr_t start = reinterpret_cast<std::uintptr_t>(&near[v >> 1]);
    return *reinterpret_cast<const int*>(start + (gap | (gap & v)));  // NOLINT(*-int-to-ptr)
  });
}

TEST_CASE("a local copy of a capture has its own address") {
  const std::array<std::array<int, 4>, 3> rows = {{{1, 1, 1, 1}, {2, 2, 2, 2}, {4, 4, 4, 4}}};
  RequireMatchesHost(Iota(4), [rows](int v) {
    const std::array<int, 4> probe = rows[1];
    int sum = 0;
    for (const auto& row : rows) sum += &row != &probe ? row[v] * probe[v] : 0;
    return sum;
  });
}

}  // namespace
}  // namespace pbricks::test
