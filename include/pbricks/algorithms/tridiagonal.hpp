// Batches of tridiagonal systems, one for each line of a stream along an axis.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "pbricks/algorithms/detail/passes.hpp"

namespace pbricks {

enum class TridiagonalMethod : std::uint8_t {
  kAuto,             ///< kThomas, unless a device would be left with too few lines.
  kThomas,           ///< One element of the domain for each line. It does the least arithmetic.
  kCyclicReduction,  ///< Parallel cyclic reduction: one element for each unknown, in log2(n) steps.
};

namespace detail {

/// A stream seen as {outer, length, stride}, whose lines lie along the middle axis.
struct Lines {
  std::int64_t outer = 1, length = 1, stride = 1;

  std::int64_t Count() const { return outer * stride; }
};

inline Lines LinesAlong(const Shape& shape, int axis) {
  Lines lines;
  for (int other = 0; other < shape.Rank(); ++other) {
    (other < axis ? lines.outer : other == axis ? lines.length : lines.stride) *= shape[other];
  }
  return lines;
}

inline void CheckTridiagonal(const Shape& lower, const Shape& diagonal, const Shape& upper,
                             const Shape& values, int axis, bool shared) {
  constexpr const char* kName = "SolveTridiagonal";
  if (axis < 0 || axis >= values.Rank()) {
    RefuseArgument(kName, "the values have no axis " + std::to_string(axis) + "; theirs are 0 to " +
                              std::to_string(values.Rank() - 1));
  }
  RequireShape(kName, "the diagonal", diagonal, shared ? Shape{values[axis]} : values);
  RequireShape(kName, "the lower diagonal", lower, diagonal);
  RequireShape(kName, "the upper diagonal", upper, diagonal);
}

/// lower * x[i - d] + diagonal * x[i] + upper * x[i + d] = value, where d doubles at each step.
template <class T>
struct Equation {
  T lower{}, diagonal = T(1), upper{}, value{};

  /// Uses the equations d before and after to double d. Past an end they are Equation{}.
  Equation Reduced(const Equation& before, const Equation& after) const {
    const T up = lower / before.diagonal, down = upper / after.diagonal;
    return {-up * before.lower, diagonal - up * before.upper - down * after.lower, -down * after.upper,
            value - up * before.value - down * after.value};
  }
};

/// With `Shared`, the three streams hold one line, which serves all.
template <class T, bool Shared>
struct Matrix {
  GatherStream<T> lower, diagonal, upper;
  std::int64_t length;

  /// Row `row` of a line, which lies at `flat`. What falls outside the matrix is zero.
  Equation<T> Row(std::int64_t row, std::int64_t flat, const T& value) const {
    const std::int64_t at = Shared ? row : flat;
    return {row > 0 ? lower[at] : T{}, diagonal[at], row + 1 < length ? upper[at] : T{}, value};
  }
};

/// The domain is {outer, stride}, so that neighbouring elements touch neighbouring slots. For lines
/// along the last axis it is {outer}.
template <class T, bool Shared, bool LastAxis>
struct Thomas {
  Lines lines;

  void operator()(Item line, GatherStream<T> lower, GatherStream<T> diagonal, GatherStream<T> upper,
                  ScatterStream<T> ratios, ScatterStream<T> values) const {
    const Matrix<T, Shared> matrix{lower, diagonal, upper, lines.length};
    const std::int64_t stride = LastAxis ? 1 : lines.stride;
    const std::int64_t first =
        LastAxis ? line.Index() * lines.length : line.Index() + line.Y() * (lines.length - 1) * stride;
    T ratio{}, x{};
    for (std::int64_t row = 0; row < lines.length; ++row) {
      const std::int64_t flat = first + row * stride;
      const Equation<T> equation = matrix.Row(row, flat, values[flat]);
      const T inverse = T(1) / (equation.diagonal - equation.lower * ratio);
      // The ratios are laid out by row, which suits every axis.
      ratios[row * line.Size() + line.Index()] = ratio = equation.upper * inverse;
      values[flat] = x = (equation.value - equation.lower * x) * inverse;
    }
    for (std::int64_t row = lines.length - 2; row >= 0; --row) {
      const std::int64_t flat = first + row * stride;
      values[flat] = x = values[flat] - ratios[row * line.Size() + line.Index()] * x;
    }
  }
};

/// All steps of cyclic reduction, for lines that fit a group.
template <class T, bool Shared>
struct ReduceInGroup {
  Lines lines;

  void operator()(GroupItem item, GroupArray<Equation<T>> line, GatherStream<T> lower,
                  GatherStream<T> diagonal, GatherStream<T> upper, ScatterStream<T> values) const {
    const int row = item.LocalIndex(), length = item.GroupSize();
    const std::int64_t number = item.GroupIndex();
    const std::int64_t flat = (number / lines.stride * length + row) * lines.stride + number % lines.stride;
    Equation<T> own = Matrix<T, Shared>{lower, diagonal, upper, length}.Row(row, flat, values[flat]);
    for (int distance = 1; distance < length; distance *= 2) {
      line[row] = own;
      item.Barrier();
      own = own.Reduced(row >= distance ? line[row - distance] : Equation<T>{},
                        row + distance < length ? line[row + distance] : Equation<T>{});
      item.Barrier();
    }
    values[flat] = own.value / own.diagonal;
  }
};

/// Cyclic reduction of lines of any length, with a launch for each step.
template <class T, bool Shared>
void ReduceByLaunches(Passes& passes, Lines lines, const Stream<T>& lower, const Stream<T>& diagonal,
                      const Stream<T>& upper, Stream<T>& values) {
  using Row = Equation<T>;
  const auto gather = [lines](GatherStream<T> a, GatherStream<T> b, GatherStream<T> c, InputStream<T> value,
                              OutputStream<Row> out) {
    const std::int64_t row = out.Index() / lines.stride % lines.length;
    out.Write(Matrix<T, Shared>{a, b, c, lines.length}.Row(row, out.Index(), value.Current()));
  };
  const auto step = [lines](std::int64_t distance, GatherStream<Row> rows, OutputStream<Row> out) {
    const std::int64_t flat = out.Index(), row = flat / lines.stride % lines.length;
    out.Write(
        rows[flat].Reduced(row >= distance ? rows[flat - distance * lines.stride] : Row{},
                           row + distance < lines.length ? rows[flat + distance * lines.stride] : Row{}));
  };
  Stream<Row> rows(values.GetShape()), next(values.GetShape());
  passes.Run(gather, lower, diagonal, upper, values, rows);
  for (std::int64_t distance = 1; distance < lines.length; distance *= 2) {
    passes.Run(step, distance, rows, next);
    std::swap(rows, next);
  }
  passes.Run(
      [](InputStream<Row> row, OutputStream<T> x) { x.Write(row.Current().value / row.Current().diagonal); },
      rows, values);
}

template <bool Shared, class T>
void SolveLines(Passes& passes, TridiagonalMethod method, Lines lines, const Stream<T>& lower,
                const Stream<T>& diagonal, const Stream<T>& upper, Stream<T>& values) {
  constexpr std::int64_t kEnoughLines = 4096;
  const bool fits_group = lines.length <= kGroup && sizeof(Equation<T>) * kGroup <= 32 << 10;
  if (method == TridiagonalMethod::kThomas ||
      (method == TridiagonalMethod::kAuto && (passes.OnHost() || lines.Count() >= kEnoughLines))) {
    Stream<T> ratios(values.GetShape());
    if (lines.stride == 1) {
      passes.Run(Thomas<T, Shared, true>{lines}, Shape{lines.outer}, lower, diagonal, upper, ratios, values);
    } else {
      passes.Run(Thomas<T, Shared, false>{lines}, Shape{lines.outer, lines.stride}, lower, diagonal, upper,
                 ratios, values);
    }
  } else if (fits_group && !passes.OnHost()) {
    const Shape line{lines.length};
    passes.Run(ReduceInGroup<T, Shared>{lines}, Groups{Shape{lines.Count()}, line}, line, lower, diagonal,
               upper, values);
  } else {
    ReduceByLaunches<T, Shared>(passes, lines, lower, diagonal, upper, values);
  }
}

template <class T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): the check cannot see into the dependent call
Report SolveTridiagonal(Passes passes, const Stream<T>& lower, const Stream<T>& diagonal,
                        const Stream<T>& upper, Stream<T>& values, int axis, TridiagonalMethod method) {
  static_assert(!std::is_integral_v<T>, "pbricks: SolveTridiagonal needs floating or complex elements");
  const bool shared = diagonal.GetShape().Rank() == 1;
  CheckTridiagonal(lower.GetShape(), diagonal.GetShape(), upper.GetShape(), values.GetShape(), axis, shared);
  if (values.Size() == 0) return passes.GetReport();
  const Lines lines = LinesAlong(values.GetShape(), axis);
  (shared ? SolveLines<true, T> : SolveLines<false, T>)(passes, method, lines, lower, diagonal, upper,
                                                        values);
  return passes.GetReport();
}

}  // namespace detail

/// Replaces each line of `values` along `axis` (0 is the slowest) by the x that solves
///   lower[i] * x[i - 1] + diagonal[i] * x[i] + upper[i] * x[i + 1] = values[i].
/// The three diagonals have the shape of `values`, or all are one line that every system shares. A
/// line's first `lower` and last `upper` are ignored. There is no pivoting, so the matrices should be
/// diagonally dominant or positive definite.
template <class T>
PBRICKS_BUILD_TAG Report SolveTridiagonal(const Stream<T>& lower, const Stream<T>& diagonal,
                                          const Stream<T>& upper, Stream<T>& values, int axis,
                                          TridiagonalMethod method, const Options& options = {}) {
  const auto solve = [axis, method](const Options& own, auto&... streams) {
    const detail::Code code = std::is_floating_point_v<T> ? detail::Code::kOurs : detail::Code::kUsers;
    return detail::SolveTridiagonal({own, code}, streams..., axis, method);
  };
  return detail::SolveOnTape<T>(solve, axis, options, lower, diagonal, upper, values);
}

template <class T>
PBRICKS_BUILD_TAG Report SolveTridiagonal(const Stream<T>& lower, const Stream<T>& diagonal,
                                          const Stream<T>& upper, Stream<T>& values, int axis,
                                          const Options& options = {}) {
  return SolveTridiagonal(lower, diagonal, upper, values, axis, TridiagonalMethod::kAuto, options);
}

}  // namespace pbricks
