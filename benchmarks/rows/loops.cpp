// ForEach over plain vectors, against the same work as a brick over Streams. The vectors are resident.
#include <atomic>

#include "benchmarks/bench.hpp"
#include "benchmarks/everyday/kernels/dense.hpp"
#include "benchmarks/everyday/kernels/grids.hpp"
#include "benchmarks/everyday/kernels/images.hpp"
#include "benchmarks/everyday/kernels/irregular.hpp"

namespace benchmark {
namespace {

using everyday::Byte;
using everyday::Max;
using everyday::Min;
using everyday::Rgb;
using everyday::Uniform;

/// The same data for both sides.
template <class T>
struct Twin : std::vector<T> {
  explicit Twin(const pb::Shape& shape) : std::vector<T>(shape.Size()), stream(shape) {}
  template <class Make>
  Twin(const pb::Shape& shape, const Make& make) : Twin(shape) {
    InParallel(this->size(), [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) (*this)[i] = make(static_cast<int>(i));
    });
    std::ranges::copy(*this, stream.Edit().begin());
  }

  pb::Stream<T> stream;
};

Twin<float> Noise(const pb::Shape& shape, float high = 1) {
  return {shape, [high](int i) { return high * Uniform(i, 1); }};
}

int Side(const Bench& bench, int full) { return bench.Size({full, full, full / 4, 37}); }
int Length(const Bench& bench, int full) { return bench.Size({full, full, full / 16, 1001}); }

/// The kernel takes the streams of `in` and then of `out`. If it has an Item, that is the loop's domain.
template <bool kHasItem = false, class Body, class Kernel, class T, class... In>
void Compare(Bench& bench, const pb::Shape& domain, const Body& body, const Kernel& kernel, Twin<T>& out,
             Twin<In>&... in) {
  const pb::Options options = bench.GetOptions();
  const pb::GpuBrick brick(kernel, options);
  const auto by_loop = [&] { return pb::ForEach(options, domain, body); };
  const auto by_brick = [&] {
    if constexpr (kHasItem) {
      return brick.GetResults(domain, in.stream..., out.stream);
    } else {
      return brick.GetResults(in.stream..., out.stream);
    }
  };
  const pb::Resident kept(out, in...);
  if (bench.GetSettings().mode != Mode::kFirstLaunch) {
    by_loop(), by_brick(), kept.Read();
    bench.Require(Mismatches<T>(std::as_bytes(std::span(out)), std::as_bytes(out.stream.Read()), 1e-3) == 0);
  }
  bench.Rival("pbricks", by_loop);
  bench.Rival("brick", by_brick);
  bench.Measure();
}

void Matvec(Bench& bench) {
  const int n = Side(bench, 8192);
  Twin<float> a = Noise({n, n}), v = Noise(pb::Shape{n}), out(pb::Shape{n});
  const auto body = [&](int row) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * v[k];
    out[row] = sum;
  };
  Compare(bench, pb::Shape{n}, body, everyday::RowTimesVector<float>{}, out, a, v);
}

void Product(Bench& bench) {
  const int n = Side(bench, 1024) - 1;
  Twin<float> a = Noise({n, n}), b = Noise({n, n}), c(pb::Shape{n, n});
  const auto body = [&](int y, int x) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
  };
  Compare(bench, {n, n}, body, everyday::Product<float, -1>{}, c, a, b);
}

void Stencil(Bench& bench) {
  const int n = Side(bench, 6000) + 1;
  Twin<float> in = Noise({n, n}), out(pb::Shape{n, n});
  const auto body = [&](int y, int x) {
    out[y * n + x] = 0.2f * (in[y * n + x] + in[Max(y - 1, 0) * n + x] + in[Min(y + 1, n - 1) * n + x] +
                             in[y * n + Max(x - 1, 0)] + in[y * n + Min(x + 1, n - 1)]);
  };
  Compare(bench, {n, n}, body, everyday::Relax<-1>{}, out, in);
}

void Convolution(Bench& bench) {
  const int n = Side(bench, 5760);
  Twin<float> in = Noise({n, n}), weights = Noise({7, 7}), out(pb::Shape{n, n});
  const auto body = [&](int y, int x) {
    float sum = 0;
    for (int dy = -3; dy <= 3; ++dy) {
      for (int dx = -3; dx <= 3; ++dx) {
        sum += weights[7 * (dy + 3) + dx + 3] *
               in[std::clamp(y + dy, 0, n - 1) * n + std::clamp(x + dx, 0, n - 1)];
      }
    }
    out[y * n + x] = sum;
  };
  Compare(bench, {n, n}, body, everyday::Convolve<float>{}, out, in, weights);
}

Byte Luma(Rgb pixel) { return (77 * pixel.r + 150 * pixel.g + 29 * pixel.b + 128) >> 8; }

void Grey(Bench& bench) {
  const pb::Shape shape{Length(bench, 1 << 26)};
  Twin<Rgb> in(shape, [](int i) { return Rgb{Byte(i), Byte(i / 7), Byte(256 * Uniform(i, 1))}; });
  Twin<Byte> out(shape);
  Compare(
      bench, shape, [&](int i) { out[i] = Luma(in[i]); },
      [](pb::InputStream<Rgb> in, pb::OutputStream<Byte> out) { out.Write(Luma(in.Current())); }, out, in);
}

void ColumnSums(Bench& bench) {
  const int rows = Length(bench, 50'000), width = Side(bench, 1000);
  Twin<float> a = Noise({rows, width}), out(pb::Shape{width});
  const auto body = [&](int x) {
    float sum = 0;
    for (int k = 0; k < rows; ++k) sum += a[k * width + x];
    out[x] = sum;
  };
  const auto kernel = [](pb::GatherStream<float> a, pb::OutputStream<float> out) {
    float total = 0;
    for (int k = 0; k < a.Height(); ++k) total += a(k, out.X());
    out.Write(total);
  };
  Compare(bench, pb::Shape{width}, body, kernel, out, a);
}

template <class In, class Out>
void Soften(int width, const In& in, const Out& out) {
  float top = in(0), sum = 0;
  for (int k = 1; k < width; ++k) top = Max(top, in(k));
  for (int k = 0; k < width; ++k) sum += std::exp(in(k)-top);
  for (int k = 0; k < width; ++k) out(k) = std::exp(in(k)-top) / sum;
}

void Softmax(Bench& bench) {
  const int rows = Length(bench, 32'768), n = Side(bench, 1024);
  Twin<float> in = Noise({rows, n}, 8), out(pb::Shape{rows, n});
  const auto body = [&](int row) {
    Soften(n, [&](int k) { return in[row * n + k]; }, [&](int k) -> float& { return out[row * n + k]; });
  };
  const auto kernel = [](pb::Item row, pb::GatherStream<float> in, pb::ScatterStream<float> out) {
    Soften(
        in.Width(), [&](int k) { return in(row.X(), k); }, [&](int k) -> float& { return out(row.X(), k); });
  };
  Compare<true>(bench, pb::Shape{rows}, body, kernel, out, in);
}

template <class Table>
int LowerBound(const Table& table, float key) {
  int low = 0;
  for (int high = static_cast<int>(table.size()); low < high;) {
    const int middle = (low + high) / 2;
    table[middle] < key ? low = middle + 1 : high = middle;
  }
  return low;
}

void Search(Bench& bench) {
  const pb::Shape shape{Length(bench, 1 << 23)};
  const int size = Length(bench, 1'000'000);
  Twin<float> table(pb::Shape{size}, [](int i) { return i + 0.5f * Uniform(i, 2); }),
      keys = Noise(shape, size);
  Twin<int> found(shape);
  const auto kernel = [](pb::GatherStream<float> table, pb::InputStream<float> key,
                         pb::OutputStream<int> found) { found.Write(LowerBound(table, key.Current())); };
  Compare(bench, shape, [&](int i) { found[i] = LowerBound(table, keys[i]); }, kernel, found, table, keys);
}

void SparseRows(Bench& bench) {
  const int n = Length(bench, 1 << 20);
  std::vector<int> ends(n + 1);
  for (int i = 0; i < n; ++i)
    ends[i + 1] = ends[i] + static_cast<int>(Min(3 / std::pow(1.0 - Uniform(i, 4), 0.8), 20000.0));
  Twin<int> starts(pb::Shape{n + 1}, [&](int i) { return ends[i]; });
  Twin<int> columns(pb::Shape{ends[n]}, [n](int i) { return static_cast<int>(n * double{Uniform(i, 2)}); });
  Twin<float> values = Noise(pb::Shape{ends[n]}), v = Noise(pb::Shape{n}), out(pb::Shape{n});
  const auto body = [&](int row) {
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * v[columns[k]];
    out[row] = sum;
  };
  Compare(bench, pb::Shape{n}, body, everyday::SparseRow{}, out, starts, columns, values, v);
}

void Bins(Bench& bench) {
  const pb::Shape shape{Length(bench, 1 << 25)};
  Twin<float> samples = Noise(shape, 999);
  Twin<double> bins(pb::Shape{1000});
  const auto body = [&](int i) {
    std::atomic_ref(bins[static_cast<int>(samples[i])]).fetch_add(samples[i], std::memory_order_relaxed);
  };
  const auto kernel = [](pb::InputStream<float> sample, pb::ScatterStream<double> bins) {
    bins.AtomicAdd(static_cast<int>(sample.Current()), sample.Current());
  };
  Compare(bench, shape, body, kernel, bins, samples);
}

void ShortLoop(Bench& bench) {
  constexpr int kLength = 1024;
  const Twin<float> in = Noise(pb::Shape{kLength});
  std::vector<float> out(kLength);
  bench.Rival("pbricks", [&, options = bench.GetOptions()] {
    return pb::ForEach(options, kLength, [&](int i) { out[i] = 2 * in[i]; });
  });
  bench.Peers<decltype(peer::Doubling)>("Doubling", 1, kLength, in.data(), bench.HostOut(std::span(out)));
  bench.Measure();
}

/// Nothing is resident, so only the loop with much arithmetic should go to the device.
template <int kSteps>
void Placement(Bench& bench) {
  const int n = Length(bench, 1 << 23);
  const Twin<float> in = Noise(pb::Shape{n});
  std::vector<float> out(n);
  const auto body = [&](int i) {
    float x = in[i];
    for (int step = 0; step < kSteps; ++step) x = 3.5f * x * (1 - x);
    out[i] = x;
  };
  const auto on = [&](const std::string& provider) {
    pb::Options options = bench.GetOptions();
    options.provider = provider;
    return [&, options] { return pb::ForEach(options, n, body); };
  };
  bench.Rival("pbricks", on("auto"));
  bench.Rival("host", on("cpu"));
  bench.Rival("device", on(bench.Provider()));
  bench.Measure();
}

const Targets kLikeBricks{{{"brick"}, 1 / 1.1, 0, "bricks"}};
const Targets kLikeTheBetter{{{"host", "device"}, 1 / 1.2}};

const bool kAdded = AddRows({
    {"loop-matvec", Matvec, kLikeBricks, kLikeBricks},
    {"loop-gemm", Product, kLikeBricks, kLikeBricks},
    {"loop-stencil", Stencil, kLikeBricks, kLikeBricks},
    {"loop-conv7x7", Convolution, kLikeBricks, kLikeBricks},
    {"loop-grey", Grey, kLikeBricks, kLikeBricks},
    {"loop-column-sums", ColumnSums, kLikeBricks, kLikeBricks},
    {"loop-softmax", Softmax, kLikeBricks, kLikeBricks},
    {"loop-search", Search, kLikeBricks, kLikeBricks},
    {"loop-csr", SparseRows, kLikeBricks, kLikeBricks},
    {"loop-bins", Bins, kLikeBricks, kLikeBricks},
    {"loop-short", ShortLoop, Targets{{{"openmp"}, 1}}, kNotThere},
    {"loop-auto-light", Placement<1>, kNotThere, kLikeTheBetter},
    {"loop-auto-heavy", Placement<2000>, kNotThere, kLikeTheBetter},
});

}  // namespace
}  // namespace benchmark
