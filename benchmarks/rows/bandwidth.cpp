// Kernels that only memory can slow down, on data well beyond the cache.
#include "benchmarks/bench.hpp"

namespace benchmark {
namespace {

constexpr Sizes kLength{.cpu = 1 << 26, .gpu = 1 << 27, .quick = 1 << 23, .tiny = 1001};

void Copy(Bench& bench) {
  const int n = bench.Size(kLength);
  pb::Stream<float> in = Random(pb::Shape{n}), out(pb::Shape{n});
  bench.Ours([](pb::InputStream<float> from, pb::OutputStream<float> to) { to.Write(from.Current()); }, in,
             out);
  bench.Peers<decltype(peer::Copy)>("Copy", n, bench.In(in), bench.Out<float>(out));
  bench.Moves(8.0 * n);
  bench.Measure();
}

void Triad(Bench& bench) {
  const auto triad = [](float scale, pb::InputStream<float> b, pb::InputStream<float> c,
                        pb::OutputStream<float> a) { a.Write(b.Current() + scale * c.Current()); };
  const int n = bench.Size(kLength);
  pb::Stream<float> b = Random(pb::Shape{n}), c = Random(pb::Shape{n}), a(pb::Shape{n});
  bench.Ours(triad, 3.0f, b, c, a);
  bench.Peers<decltype(peer::Triad)>("Triad", n, 3.0f, bench.In(b), bench.In(c), bench.Out<float>(a));
  bench.Moves(12.0 * n);
  bench.Measure({.error = 1e-6});
}

/// A reduction counts its value on entry, so each run starts it afresh.
template <class Kernel, class... Streams>
void ReduceInto(Bench& bench, float& total, const Kernel& kernel, const Streams&... streams) {
  bench.OursBy([&](const pb::Options& options) {
    return [&, brick = pb::GpuBrick(kernel, options)] {
      total = 0;
      return brick.GetResults(streams..., total);
    };
  });
}

// The peers add floats in long chains, which drift by this much.
constexpr Tolerance kDrift{.error = 5e-3};

void Dot(Bench& bench) {
  const auto dot = [](pb::InputStream<float> a, pb::InputStream<float> b, pb::Reduce<float> total) {
    total.Sum(a.Current() * b.Current());
  };
  const int n = bench.Size(kLength);
  const pb::Stream<float> a = Random(pb::Shape{n}, -0.5f), b = Random(pb::Shape{n}, -0.5f);
  float total = 0;
  ReduceInto(bench, total, dot, a, b);
  bench.Peers<decltype(peer::Dot)>("Dot", n, bench.In(a), bench.In(b), bench.HostOut(std::span(&total, 1)));
  bench.Moves(8.0 * n);
  bench.Measure(kDrift);
}

void Sum(Bench& bench) {
  const auto sum = [](pb::InputStream<float> in, pb::Reduce<float> total) { total.Sum(in.Current()); };
  const int n = bench.Size(kLength);
  const pb::Stream<float> in = Random(pb::Shape{n}, -0.5f);
  float total = 0;
  ReduceInto(bench, total, sum, in);
  bench.Peers<decltype(peer::Sum)>("Sum", n, bench.In(in), bench.HostOut(std::span(&total, 1)));
  bench.Moves(4.0 * n);
  bench.Measure(kDrift);
}

const bool kAdded = AddRows({
    {"copy", Copy, Targets{{{"openmp"}, 1.1}}, Targets{{{"memcpy"}, 0.97}, {{"cuda"}}}},
    {"triad", Triad, Targets{{{"openmp"}, 1.1}}, Targets{{{"memcpy"}, 0.97}, {{"cuda"}, 0.95}}},
    {"dot", Dot, Targets{{{"openmp"}, 1}}, kNotThere},
    {"sum", Sum, kNotThere, Targets{{{"cub"}, 0.95}, {{"cuda"}}}},
});

}  // namespace
}  // namespace benchmark
