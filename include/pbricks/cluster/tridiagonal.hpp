// Batches of tridiagonal systems in a DistributedStream.
#pragma once

#include <exception>

#include "pbricks/algorithms/tridiagonal.hpp"
#include "pbricks/cluster/cluster_brick.hpp"

namespace pbricks {
namespace detail {

/// A rank's rows of lines that run along the distributed axis. Their last unknown is the rank's X.
struct Segment {
  Rows rows;
  std::int64_t length;
};

/// Eliminates all other unknowns of a segment. `last` is its last row, in the X before, its own X and the
/// next rank's first unknown. `first` gives its own first unknown from the X before and its own X.
template <class T, bool Shared>
struct Condense {
  Segment segment;

  void operator()(GatherStream<T> lower, GatherStream<T> diagonal, GatherStream<T> upper,
                  GatherStream<T> values, OutputStream<Equation<T>> first,
                  OutputStream<Equation<T>> last) const {
    const Matrix<T, Shared> matrix{lower, diagonal, upper, segment.length};
    // Each reads: lower * (the X before) + (its unknown) + upper * (this row's unknown) = value.
    Equation<T> head{T{}, T(1), T(-1), T{}}, previous{T(-1), T(1), T{}, T{}};
    for (std::int64_t row = 0; row < segment.rows.Count(); ++row) {
      const std::int64_t flat = row * last.Size() + last.Index();
      const Equation<T> given = matrix.Row(segment.rows.begin + row, flat, values[flat]);
      const Equation<T> own{-given.lower * previous.lower, given.diagonal - given.lower * previous.upper,
                            given.upper, given.value - given.lower * previous.value};
      if (row + 1 == segment.rows.Count()) {
        last.Write(own);
        break;
      }
      const T inverse = T(1) / own.diagonal;
      previous = {own.lower * inverse, T(1), own.upper * inverse, own.value * inverse};
      head = {head.lower - head.upper * previous.lower, T(1), -head.upper * previous.upper,
              head.value - head.upper * previous.value};
    }
    first.Write(head);
  }
};

/// The Thomas algorithm between two known values.
template <class T, bool Shared>
struct Expand {
  Segment segment;

  void operator()(InputStream<T> before, InputStream<T> own, GatherStream<T> lower, GatherStream<T> diagonal,
                  GatherStream<T> upper, ScatterStream<T> ratios, ScatterStream<T> values) const {
    const Matrix<T, Shared> matrix{lower, diagonal, upper, segment.length};
    const std::int64_t last = segment.rows.Count() - 1;
    T ratio{}, x = before.Current();
    for (std::int64_t row = 0; row < last; ++row) {
      const std::int64_t flat = row * own.Size() + own.Index();
      const Equation<T> given = matrix.Row(segment.rows.begin + row, flat, values[flat]);
      const T inverse = T(1) / (given.diagonal - given.lower * ratio);
      ratios[flat] = ratio = given.upper * inverse;
      values[flat] = x = (given.value - given.lower * x) * inverse;
    }
    values[last * own.Size() + own.Index()] = x = own.Current();
    for (std::int64_t row = last - 1; row >= 0; --row) {
      const std::int64_t flat = row * own.Size() + own.Index();
      values[flat] = x = values[flat] - ratios[flat] * x;
    }
  }
};

/// `Diagonal` is a Stream of one line that all systems share, or a DistributedStream.
template <class T, class Diagonal>
class PBRICKS_BUILD_TAG ClusterSolver {
  static constexpr bool kShared = kIsA<Diagonal, Stream>;
  using Equations = std::vector<Equation<T>>;

 public:
  ClusterSolver(const Diagonal& lower, const Diagonal& diagonal, const Diagonal& upper,
                DistributedStream<T>& values, Options options)
      : lower_(lower),
        diagonal_(diagonal),
        upper_(upper),
        values_(values),
        options_(std::move(options)),
        transport_(TransportOf(PieceAccess::Of(values))) {}

  Report Solve(int axis) {
    std::string operation = "solves along axis " + std::to_string(axis) + " of";
    for (int other = 0; other < values_.GetShape().Rank(); ++other)
      operation += (other == 0 ? " " : " x ") + std::to_string(values_.GetShape()[other]);
    const bool is_cut = axis == 0 && values_.Size() > 0;
    RunAndAgree(transport_, operation, [&] {
      CheckShapes(axis);
      if (values_.LocalShape().Size() > 0) is_cut ? CondenseSegment() : SolveLocalLines(axis);
    });
    if (!is_cut) return report_;
    if (!last_.empty()) SolveBetweenRanks();
    RunAndAgree(transport_, operation, [&] {
      if (last_.empty()) return;
      Stream<T> ratios(values_.LocalShape());
      const Shape lines{own_.size()};
      Run(Expand<T, kShared>{OwnSegment()}, View(before_, lines), View(own_, lines), lower_, diagonal_,
          upper_, ratios, values_);
    });
    return report_;
  }

 private:
  void CheckShapes(int axis) const {
    CheckTridiagonal(lower_.GetShape(), diagonal_.GetShape(), upper_.GetShape(), values_.GetShape(), axis,
                     kShared);
  }

  template <class Kernel, class... Args>
  void Run(Kernel kernel, Args&&... args) {  // NOLINT(*-missing-std-forward): only borrowed
    const GpuBrick brick(std::move(kernel), options_);
    AddReport(report_, RunOnRanks<true>(transport_, brick.Info(), ParametersOf<Kernel>{}, args...));
  }

  void SolveLocalLines(int axis) {
    const Lines lines = LinesAlong(values_.LocalShape(), axis);
    Stream<T> ratios(values_.LocalShape());
    if (lines.stride == 1) {
      Run(Thomas<T, kShared, true>{lines}, Shape{lines.outer}, lower_, diagonal_, upper_, ratios, values_);
    } else {
      Run(Thomas<T, kShared, false>{lines}, Shape{lines.outer, lines.stride}, lower_, diagonal_, upper_,
          ratios, values_);
    }
  }

  Segment OwnSegment() const {
    return {RowsOfRank(values_.GetShape()[0], transport_.Rank(), transport_.Size()), values_.GetShape()[0]};
  }

  /// It allocates all that the exchange needs, which then cannot fail on one rank alone.
  void CondenseSegment() {
    const auto lines = static_cast<std::size_t>(values_.Size() / values_.GetShape()[0]);
    for (Equations* equations : {&first_, &last_, &earlier_, &later_}) equations->resize(lines);
    before_.resize(lines);
    own_.resize(lines);
    Run(Condense<T, kShared>{OwnSegment()}, lower_, diagonal_, upper_, values_, first_, last_);
  }

  /// Sends `own` to the rank `distance` away, and fills `received` from the one as far on the other side.
  template <class E>
  void Shift(std::int64_t distance, const std::vector<E>& own, std::vector<E>& received) {
    const auto has_rows = [&](std::int64_t rank) { return rank >= 0 && rank < RanksWithRows(); };
    const auto bytes = static_cast<std::int64_t>(own.size() * sizeof(E));
    const std::int64_t from = transport_.Rank() - distance, to = transport_.Rank() + distance;
    if (has_rows(from)) {
      transport_.Receive(static_cast<int>(from), received.data(), bytes);
    } else {
      std::fill(received.begin(), received.end(), E{});
    }
    if (has_rows(to)) transport_.Send(static_cast<int>(to), own.data(), bytes);
  }

  std::int64_t RanksWithRows() const {
    return std::min<std::int64_t>(transport_.Size(), values_.GetShape()[0]);
  }

  /// Parallel cyclic reduction, with one row on each rank.
  void SolveBetweenRanks() {
    Shift(-1, first_, later_);
    transport_.Wait();
    for (std::size_t line = 0; line < last_.size(); ++line)
      last_[line] = last_[line].Reduced({T(-1), T(1), T{}, T{}}, later_[line]);
    for (std::int64_t distance = 1; distance < RanksWithRows(); distance *= 2) {
      Shift(distance, last_, earlier_);
      Shift(-distance, last_, later_);
      transport_.Wait();
      for (std::size_t line = 0; line < last_.size(); ++line)
        last_[line] = last_[line].Reduced(earlier_[line], later_[line]);
    }
    for (std::size_t line = 0; line < last_.size(); ++line)
      own_[line] = last_[line].value / last_[line].diagonal;
    Shift(1, own_, before_);
    transport_.Wait();
  }

  const Diagonal& lower_;
  const Diagonal& diagonal_;
  const Diagonal& upper_;
  DistributedStream<T>& values_;
  Options options_;
  Transport& transport_;
  Report report_;
  Equations first_, last_, earlier_, later_;
  std::vector<T> before_, own_;
};

}  // namespace detail

/// Collective. SolveTridiagonal of <pbricks/algorithms.hpp>, along any axis of distributed values. The
/// diagonals are DistributedStreams of their shape, or Streams of one line that every rank holds.
template <class T, class Diagonal>
  requires(std::is_same_v<Diagonal, Stream<T>> || std::is_same_v<Diagonal, DistributedStream<T>>)
PBRICKS_BUILD_TAG Report SolveTridiagonal(const Diagonal& lower, const Diagonal& diagonal,
                                          const Diagonal& upper, DistributedStream<T>& values, int axis,
                                          const Options& options = {}) {
  static_assert(!std::is_integral_v<T>, "pbricks: SolveTridiagonal needs floating or complex elements");
  const auto solve = [axis](const Options& own, auto&... streams) {
    return detail::ClusterSolver<T, Diagonal>(streams..., own).Solve(axis);
  };
  return detail::SolveOnTape<T>(solve, axis, options, lower, diagonal, upper, values);
}

}  // namespace pbricks
