// A conjugate-gradient solver as it might have been written for OpenMP, with its loops sent through two
// helpers. Only those helpers were changed, and one line was added to keep the arrays on a device.
#include <cmath>
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <vector>

#include "support/arguments.hpp"

namespace pb = pbricks;

namespace {

/// Was two `for` loops under `#pragma omp parallel for`.
template <class Body>
void ForCells(int side, const Body& body) {
  pb::ForEach(pb::Shape{side, side}, body);
}

/// Was the same with `reduction(+ : sum)`.
template <class Term>
double SumCells(int side, const Term& term) {
  double sum = 0;
  pb::ForEach(pb::Shape{side, side}, [&](int j, int i, pb::Reduce<double> all) { all.Sum(term(j, i)); }, sum);
  return sum;
}

/// A square of cells inside a ring of ghosts, which stay zero.
struct Field {
  explicit Field(int side) : pitch(side + 2), cells(static_cast<std::size_t>(pitch) * pitch) {}
  double& operator()(int j, int i) { return cells[(j + 1) * pitch + i + 1]; }

  int pitch;
  std::vector<double> cells;
};

struct Solver {
  explicit Solver(int side) : n(side), u(side), residual(side), direction(side), image(side) {}

  double Exact(int j, int i) const {
    const double x = (i + 1) * spacing, y = (j + 1) * spacing;
    return x * (1 - x) * y * (1 - y);
  }
  double Source(int j, int i) const {
    const double x = (i + 1) * spacing, y = (j + 1) * spacing;
    return 2 * (x * (1 - x) + y * (1 - y)) * spacing * spacing;
  }
  double Dot(Field& a, Field& b) const {
    return SumCells(n, [&](int j, int i) { return a(j, i) * b(j, i); });
  }

  /// Gives the number of iterations.
  int Solve() {
    const pb::Resident keep(u.cells, residual.cells, direction.cells, image.cells);
    ForCells(n, [&](int j, int i) { direction(j, i) = residual(j, i) = Source(j, i); });
    int iterations = 0;
    for (double norm = Dot(residual, residual), goal = 1e-22 * norm; norm > goal; ++iterations) {
      ForCells(n, [&](int j, int i) {
        image(j, i) = 4 * direction(j, i) - direction(j - 1, i) - direction(j + 1, i) - direction(j, i - 1) -
                      direction(j, i + 1);
      });
      const double step = norm / Dot(direction, image), before = norm;
      ForCells(n, [&](int j, int i) {
        u(j, i) += step * direction(j, i);
        residual(j, i) -= step * image(j, i);
      });
      norm = Dot(residual, residual);
      const double turn = norm / before;
      ForCells(n, [&](int j, int i) { direction(j, i) = residual(j, i) + turn * direction(j, i); });
    }
    return iterations;
  }

  double MeanError() {
    return SumCells(n, [&](int j, int i) { return std::abs(u(j, i) - Exact(j, i)); }) / n / n;
  }

  int n;
  double spacing = 1.0 / (n + 1);
  Field u, residual, direction, image;
};

}  // namespace

int main(int argc, char** argv) try {
  Solver solver(Arguments(argc, argv, 0, 1, "poisson [SIDE]").Number(1, 500, 1, 40'000));
  const int iterations = solver.Solve();
  std::printf("%d iterations, mean error %.1e\n", iterations, solver.MeanError());
} catch (const std::exception& error) {
  std::fprintf(stderr, "poisson: %s\n", error.what());
  return 1;
}
