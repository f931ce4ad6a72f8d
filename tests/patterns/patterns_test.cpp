// Kernels of the kinds that the optimiser rewrites most, on data large enough to be specialised.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

using Byte = std::uint8_t;

/// Each launch then takes the next schedule, whatever the disk cache remembers. A kernel has at most 8.
const bool kTriesAll = setenv("PBRICKS_TUNE", "all", 1) == 0;
constexpr int kLaunches = 8;

template <class T>
Stream<T> Noise(Shape shape, int below = 256) {
  Stream<T> data(shape);
  std::uint32_t state = 7;
  for (T& value : data.Edit()) value = static_cast<T>(((state = state * 1664525 + 1013904223) >> 8) % below);
  return data;
}

template <class T>
bool SameBytes(const Stream<T>& a, const Stream<T>& b) {
  return std::memcmp(a.Read().data(), b.Read().data(), a.Read().size_bytes()) == 0;
}

/// The kernel's last parameter is an output of that shape.
template <class T, class Kernel, class... Inputs>
void RequireEveryTuningMatches(Shape shape, Kernel kernel, const Inputs&... inputs) {
  REQUIRE(kTriesAll);
  Stream<T> expected(shape);
  GpuBrick(kernel, {.provider = "native"}).GetResults(inputs..., expected);
  for (int launch = 0; launch < kLaunches; ++launch) {
    Stream<T> actual(shape);
    Strict(kernel).GetResults(inputs..., actual);
    CAPTURE(launch);
    REQUIRE(SameBytes(actual, expected));
  }
}

TEST_CASE("Arithmetic on bytes keeps its value in narrow lanes") {
  const Shape shape{520, 1040};
  const auto kernel = [](InputStream<Byte> in, OutputStream<Byte> out) {
    const int slope = in.Neighbor(-1, 1) + 2 * in.Neighbor(0, 1) - 3 * in.Neighbor(1, -1);
    const int blend = (200 * in.Current() + 56 * in.Neighbor(0, -2)) >> 8;
    out.Write(std::min(255, std::abs(slope) / 3 + blend) ^ (slope >> 4));
  };
  RequireEveryTuningMatches<Byte>(shape, kernel, Noise<Byte>(shape));
}

TEST_CASE("A kernel's own wrapped, clamped and tested edges are kept") {
  const Shape shape{301, 1003};
  const auto kernel = [](GatherStream<int> grid, OutputStream<int> out) {
    const int x = out.X(), y = out.Y(), width = grid.Width();
    if (y == 0 || x == width - 1) return out.Write(-1);
    out.Write(grid(y - 1, (x + width - 2) % width) - 3 * grid(y, std::clamp(x + 3, 0, width - 1)) +
              5 * grid(y, x > 0 ? x - 1 : 7));
  };
  RequireEveryTuningMatches<int>(shape, kernel, Noise<int>(shape));
}

TEST_CASE("Structs are read and written whole") {
  struct Vector {
    float x, y, z;
  };
  const Shape shape{400'003};
  const auto kernel = [](GatherStream<float> flat, OutputStream<Vector> out) {
    const int first = 3 * out.X();
    out.Write({flat[first + 2], flat[first] * flat[first + 1], -flat[first]});
  };
  RequireEveryTuningMatches<Vector>(shape, kernel, Noise<float>(Shape{3 * shape.Size()}));
}

TEST_CASE("A product of rectangles that no tile divides") {
  const auto kernel = [](GatherStream<float> a, GatherStream<float> b, OutputStream<float> out) {
    float total = 0;
    for (int k = 1; k < a.Width(); ++k) total += a(out.Y(), k) * b(k - 1, out.X());
    out.Write(total);
  };
  RequireEveryTuningMatches<float>(Shape{1031, 1100}, kernel, Noise<float>(Shape{1031, 13}),
                                   Noise<float>(Shape{12, 1100}));
}

TEST_CASE("A loop that looks ahead still reports its first bad index") {
  constexpr int kRows = 30'000, kLength = 11;
  const auto sum = [](GatherStream<int> columns, GatherStream<int> table, OutputStream<int> out) {
    int total = 0;
    for (int k = out.X() * kLength, end = k + out.X() % (kLength + 1); k < end; ++k)
      total += table[columns[k]];
    out.Write(total);
  };
  Stream<int> columns = Noise<int>(Shape{kRows * kLength}, 100);
  const Stream<int> table = Noise<int>(Shape{100});
  RequireEveryTuningMatches<int>(Shape{kRows}, sum, columns, table);

  constexpr int kRow = 12 * 2000 + 11;
  columns.Edit()[kRow * kLength + 5] = 4321;
  columns.Edit()[kRow * kLength + 6] = -8765;
  Stream<int> out(Shape{kRows});
  const auto error = Thrown<KernelError>([&] { Strict(sum).GetResults(columns, table, out); });
  REQUIRE(error.Index() == kRow);
  REQUIRE(Contains(error.what(), "4321"));
}

TEST_CASE("When every element from some point on faults, the lowest is reported") {
  const auto kernel = [](Item item, GatherStream<int> table, Reduce<int> top) {
    top.Max(table[item.Index()]);
  };
  int top = -1;
  const auto error = Thrown<KernelError>([&] { Strict(kernel).GetResults(Shape{1 << 26}, Iota(777), top); });
  REQUIRE(error.Index() == 777);
  REQUIRE(top == -1);
}

TEST_CASE("An integer constant must fit, whatever holds it") {
  const auto brick = Strict([](int value, OutputStream<int> out) { out.Write(value); });
  std::vector<int> out(1);
  std::int64_t wide = 5;
  brick.GetResults(std::ref(wide), out);
  REQUIRE(out[0] == 5);
  wide += std::int64_t{1} << 40;
  REQUIRE_THROWS_AS(brick.GetResults(std::ref(wide), out), ArgumentError);
  REQUIRE_THROWS_AS(brick.GetResults(static_cast<__int128_t>(wide - 5) << 30, out), ArgumentError);
  STATIC_REQUIRE(detail::Fractional<std::reference_wrapper<double>>);
}

TEST_CASE("Fused arithmetic has the same bits in every version of a kernel") {
  const auto kernel = [](InputStream<float> in, OutputStream<float> out) {
    const float a = in.Current() * 0.37f, b = in.Neighbor(0, 1) * 1.13f;
    out.Write(a * a - b * b + a * 0.1f);
  };
  const Stream<float> in = Noise<float>(Shape{700, 1001});
  Stream<float> first(in.GetShape()), later(in.GetShape());
  const auto brick = Strict(kernel, {.math = Math::kFused});
  brick.GetResults(in, first);
  for (int launch = 0; launch < kLaunches; ++launch) {
    brick.GetResults(in, later);
    REQUIRE(SameBytes(first, later));
  }
}

TEST_CASE("Structs that only some elements write keep their neighbours") {
  struct Particle {
    float x, y, z;
  };
  const Shape shape{400'003};
  const auto kernel = [](InputStream<int> kind, GatherStream<float> flat, OutputStream<Particle> out) {
    const int first = 3 * out.X();
    if (kind.Current() != 0) out.Write({flat[first + 2], flat[first] + 1, -flat[first + 1]});
  };
  RequireEveryTuningMatches<Particle>(shape, kernel, Noise<int>(shape, 3),
                                      Noise<float>(Shape{3 * shape.Size()}));
}

TEST_CASE("Elements that claim unequal stretches of a list fill it without a gap") {
  const Stream<int> lengths = Noise<int>(Shape{200'003}, 4);
  std::vector<int> expected;
  for (int index = 0; index < lengths.Size(); ++index)
    expected.insert(expected.end(), lengths.Read()[index], index);
  Stream<int> used(Shape{1}), list(Shape{expected.size()}, -1);
  Strict([](InputStream<int> length, ScatterStream<int> end, ScatterStream<int> owners) {
    if (length.Current() == 0) return;
    const int start = end.AtomicAdd(0, length.Current());
    for (int at = 0; at < length.Current(); ++at) owners[start + at] = length.X();
  }).GetResults(lengths, used, list);
  CHECK(used.Read()[0] == std::ssize(expected));
  std::ranges::sort(list.Edit());
  CHECK(std::ranges::equal(list.Read(), expected));
}

}  // namespace
}  // namespace pbricks::test
