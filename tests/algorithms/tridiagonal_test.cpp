#include <cmath>
#include <complex>
#include <limits>

#include "tests/algorithms/support.hpp"

namespace pbricks::test {
namespace {

using enum TridiagonalMethod;

/// Makes right-hand sides from a known solution, and gives the largest error of `solve` against it.
template <class T, class Solve>
double ErrorOf(const Shape& shape, int axis, bool shared, const Solve& solve) {
  const std::int64_t size = shape.Size(), length = shape[axis];
  std::int64_t stride = 1;
  for (int later = axis + 1; later < shape.Rank(); ++later) stride *= shape[later];
  const auto noise = Generate(4 * size, [](std::uint64_t bits) {
    const double real = static_cast<double>(bits % 2001) / 1000 - 1;
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(real);
    } else {
      return T(real, static_cast<double>(bits >> 60) / 32);
    }
  });
  const Shape matrix = shared ? Shape{length} : shape;
  Stream<T> lower(matrix), diagonal(matrix), upper(matrix), values(shape);
  const std::span<T> a = lower.Edit(), b = diagonal.Edit(), c = upper.Edit(), d = values.Edit();
  const T* x = noise.data() + 3 * size;
  for (std::int64_t flat = 0; flat < size; ++flat) {
    const std::int64_t row = flat / stride % length, at = shared ? row : flat;
    const T ignored = std::numeric_limits<float>::quiet_NaN();
    a[at] = row > 0 ? noise[3 * at] : ignored;
    b[at] = noise[3 * at + 1] + T(4);
    c[at] = row + 1 < length ? noise[3 * at + 2] : ignored;
    d[flat] = b[at] * x[flat];
    if (row > 0) d[flat] += a[at] * x[flat - stride];
    if (row + 1 < length) d[flat] += c[at] * x[flat + stride];
  }
  REQUIRE(solve(lower, diagonal, upper, values).provider == CurrentProvider());
  double worst = 0;
  for (const T& found : values) {
    const double error = std::abs(found - *x++);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

TEST_CASE("SolveTridiagonal solves along every axis by each method") {
  const TridiagonalMethod method = GENERATE(kAuto, kThomas, kCyclicReduction);
  for (const Shape& shape : {Shape{0}, Shape{1}, Shape{777}, Shape{300, 5}, Shape{5, 0}, Shape{5, 1, 19}}) {
    for (int axis = 0; axis < shape.Rank(); ++axis) {
      for (const bool shared : {false, true}) {
        CAPTURE(method, shape.Size(), axis, shared);
        const auto solve = [&](auto&... streams) {
          return SolveTridiagonal(streams..., axis, method, kStrict);
        };
        CHECK(ErrorOf<float>(shape, axis, shared, solve) < 1e-5);
      }
    }
  }
}

TEST_CASE("Cyclic reduction in a group solves complex systems along a middle axis") {
  const auto solve = [](auto&... streams) {
    return detail::SolveTridiagonal(AsOnDevice(), streams..., 1, kCyclicReduction);
  };
  CHECK(ErrorOf<std::complex<double>>(Shape{2, 37, 3}, 1, false, solve) < 1e-13);
}

TEST_CASE("SolveTridiagonal refuses a wrong axis or shape") {
  Stream<float> grid(Shape{2, 3}, 7), row(Shape{3}), other(Shape{3, 2});
  RequireRefused("SolveTridiagonal: the values have no axis 2; theirs are 0 to 1",
                 [&] { SolveTridiagonal(row, row, row, grid, 2); });
  RequireRefused("SolveTridiagonal: the diagonal has shape {3}, and needs {2}",
                 [&] { SolveTridiagonal(row, row, row, grid, 0); });
  RequireRefused("SolveTridiagonal: the upper diagonal has shape {3, 2}, and needs {3}",
                 [&] { SolveTridiagonal(row, row, other, grid, 1); });
  CHECK(grid.ToVector() == std::vector<float>(6, 7));
}

}  // namespace
}  // namespace pbricks::test
