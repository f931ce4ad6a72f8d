// What a reference says, and does not say, about the memory behind it.
#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <variant>

#include "tests/support/pages.hpp"
#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

/// Like RequireMatchesHost, but a device may hand the kernel to the host.
template <class F>
void RequireSameAnywhere(int count, F f) {
  std::vector<int> results(count);
  GpuBrick([f](OutputStream<int> out) { out.Write(f(out.X())); }).GetResults(results);
  for (int index = 0; index < count; ++index) CHECK(results[index] == f(index));
}

struct Limits {
  int low = 2;
  int high = 5;
  std::array<int, 3> weights = {3, 5, 7};
  int gain = 10;

  int Apply(int value) const { return std::max(value, low) * gain; }
};

struct Base {
  int kind = 0;
};

struct Table : Base {
  std::array<int, 4096> values;
};

struct Holder {
  const int& value;
};

int Nth(const int& first, int index) { return (&first)[index]; }

TEST_CASE("members after one that is passed by reference stay compiled") {
  const Limits limits;
  const auto clamp = [&](int v) { return std::clamp(v, limits.low, limits.high) * limits.gain; };
  RequireMatchesHost(Iota(8), clamp);
  CHECK(Map(Iota(3), clamp, {.check_bounds = false}) == std::vector{20, 20, 20});
  RequireMatchesHost(Iota(8), [&](int v) { return limits.Apply(v); });
  RequireMatchesHost(Iota(8),
                     [&](int v) { return std::min(v, limits.low) + limits.weights[v % 3] + limits.gain; });
  const std::pair<int, std::pair<long, short>> nested{1, {2, 3}};
  RequireMatchesHost(Iota(8), [&](int v) { return std::max(v, nested.first) + nested.second.second; });
}

TEST_CASE("a reference may name the first of many") {
  const std::vector<int> values = Iota(20);
  const int& first = values[0];
  RequireSameAnywhere(20, [&](int i) { return Nth(first, i); });
  RequireSameAnywhere(20, [&](int i) { return std::accumulate(&first, &first + i, 0); });
  RequireMatchesHost(Iota(2), [&](int i) { return Nth(first, 7) + std::max(i, first); });

  std::vector<Limits> rows(9);
  rows[8].weights[1] = 99;
  const Limits& row = rows[0];
  RequireSameAnywhere(9, [&](int i) { return row.weights[i % 3] + (&row)[i].weights[1]; });
}

TEST_CASE("data may follow a header") {
  // NOLINTBEGIN(*-avoid-c-arrays)
  struct List {
    int tags[2];
    int values[1];
  };
  struct Header {
    char magic[4];
    int count;
  };
  // NOLINTEND(*-avoid-c-arrays)
  std::vector<int> memory = Iota(40);
  const List& list = *reinterpret_cast<const List*>(memory.data());
  RequireSameAnywhere(30, [&](int i) { return list.tags[i % 2] + list.values[i]; });
  const Header& header = *reinterpret_cast<const Header*>(memory.data());
  RequireSameAnywhere(
      30, [&](int i) { return header.magic[i % 4] + reinterpret_cast<const int*>(&header + 1)[i]; });
}

TEST_CASE("a cast that no element makes reads nothing") {
  const GuardedPage page;
  const Base& base = *new (page.End() - sizeof(Base)) Base;
  const auto downcast = [&](int i) {
    return base.kind == 1 ? static_cast<const Table&>(base).values[i] : -1;
  };
  RequireMatchesHost(Iota(9), downcast);
  RequireMatchesHost(Iota(9),
                     [&](int i) { return i > 100 ? static_cast<const Table&>(base).values[4000] : i; });

  Stream<int> results(Shape{9});
  Strict([&](OutputStream<int> out) { out.Write(downcast(out.X())); }).Launch(results).Wait();
  CHECK(results.ToVector() == std::vector(9, -1));
}

TEST_CASE("a reference that no element follows may be dangling or absent") {
  const GuardedPage page;
  const Limits& gone = *reinterpret_cast<const Limits*>(page.End());
  RequireMatchesHost(Iota(9), [&](int i) { return i > 100 ? gone.low + gone.weights[i % 3] : i; });
  std::vector<int> none;
  Strict([&](OutputStream<int> out) { out.Write(gone.gain); }).GetResults(none);

  union Either {
    long number;
    Holder holder;
  };
  const int seven = 7;
  for (const bool holds : {false, true}) {
    const Either either = holds ? Either{.holder = {seven}} : Either{.number = 12345};
    RequireMatchesHost(Iota(3), [&](int i) { return holds ? either.holder.value : i + either.number; });
    const auto optional = holds ? std::optional(Holder{seven}) : std::nullopt;
    RequireMatchesHost(Iota(3), [&](int i) { return optional ? optional->value : i; });
    using Variant = std::variant<long, Holder>;
    const Variant variant = holds ? Variant(Holder{seven}) : Variant(-3L);
    RequireMatchesHost(Iota(3), [&](int i) { return variant.index() == 1 ? std::get<1>(variant).value : i; });
  }
}

TEST_CASE("a copy of a packed array is aligned") {
  struct [[gnu::packed]] Packed {
    char tag;
    std::array<int, 4> values;
  };
  const Packed packed{1, {10, 20, 30, 40}};
  RequireMatchesHost(Iota(4), [packed](int i) {
    const std::array<int, 4> copy = packed.values;
    return copy[i];
  });
}

}  // namespace
}  // namespace pbricks::test
