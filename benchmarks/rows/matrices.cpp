// Dense and sparse products.
#include <algorithm>

#include "benchmarks/bench.hpp"

namespace benchmark {
namespace {

void Product(Bench& bench, int side) {
  const auto multiply = [](pb::GatherStream<float> a, pb::GatherStream<float> b, pb::OutputStream<float> c) {
    float total = 0;
    for (int k = 0; k < a.Width(); ++k) total += a(c.Y(), k) * b(k, c.X());
    c.Write(total);
  };
  const pb::Shape shape{side, side};
  pb::Stream<float> a = Random(shape, -1), b = Random(shape, -1), c(shape);
  bench.Ours(multiply, a, b, c);
  bench.Peers<decltype(peer::Product)>("Product", side, bench.In(a), bench.In(b), bench.Out<float>(c));
  bench.Computes(2.0 * side * side * side);
  bench.Measure({.error = 1e-3});
}

void LargeProduct(Bench& bench) {
  Product(bench, bench.Size({.cpu = 2048, .gpu = 4096, .quick = 768, .tiny = 67}));
}

void SmallProduct(Bench& bench) { Product(bench, bench.Size({.cpu = 1024, .quick = 384, .tiny = 67})); }

/// Compressed rows of 4 to 28 entries, each within 2048 columns of the diagonal, as a mesh would give.
struct SparseMatrix {
  explicit SparseMatrix(int rows) : starts(pb::Shape{rows + 1}) {
    const std::span<int> start = starts.Edit();
    const pb::Stream<float> lengths = Random(pb::Shape{rows}, 4, 29);
    int row = 0;
    for (const float length : lengths.Read()) start[row + 1] = start[row] + static_cast<int>(length), ++row;

    values = Random(pb::Shape{start[rows]});
    columns = pb::Stream<int>(values.GetShape());
    const std::span<const float> chance = values.Read();
    const std::span<int> column = columns.Edit();
    for (row = 0; row < rows; ++row) {
      // One entry in each of equal slices of the band, so that a row is sorted.
      const float slice = 4096.0f / (start[row + 1] - start[row]);
      for (int k = start[row]; k < start[row + 1]; ++k) {
        column[k] =
            std::clamp(row - 2048 + static_cast<int>((k - start[row] + chance[k]) * slice), 0, rows - 1);
      }
    }
  }

  pb::Stream<int> starts, columns;
  pb::Stream<float> values;
};

void SparseProduct(Bench& bench) {
  const auto multiply = [](pb::GatherStream<int> starts, pb::GatherStream<int> columns,
                           pb::GatherStream<float> values, pb::GatherStream<float> x,
                           pb::OutputStream<float> y) {
    float total = 0;
    for (int k = starts[y.X()]; k < starts[y.X() + 1]; ++k) total += values[k] * x[columns[k]];
    y.Write(total);
  };
  const int rows = bench.Size({.cpu = 1 << 21, .gpu = 1 << 22, .quick = 1 << 17, .tiny = 1001});
  const SparseMatrix a(rows);
  pb::Stream<float> x = Random(pb::Shape{rows}), y(x.GetShape());
  bench.Ours(multiply, a.starts, a.columns, a.values, x, y);
  bench.Peers<decltype(peer::SparseProduct)>("SparseProduct", rows, bench.In(a.starts), bench.In(a.columns),
                                             bench.In(a.values), bench.In(x), bench.Out<float>(y));
  bench.Moves(8.0 * a.values.Size() + 12.0 * rows);
  bench.Measure({.error = 1e-5});
}

const bool kAdded = AddRows({
    {"product", LargeProduct, Targets{{{"openblas"}, 0.5}, kCheapChecks},
     Targets{{{"cuda"}, 4}, {{"cublas"}}, kCheapChecks}},
    {"product-1024", SmallProduct, Targets{{{"openmp"}, 8}}, kNotThere},
    {"csr", SparseProduct, Targets{kBestCpuPeer}, Targets{{{"cuda"}, 1}}},
});

}  // namespace
}  // namespace benchmark
