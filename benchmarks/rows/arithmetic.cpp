// Kernels that are mostly arithmetic.
#include "benchmarks/bench.hpp"

namespace benchmark {
namespace {

using peer::Body;
using peer::Vector;

void Mandelbrot(Bench& bench) {
  const int side = bench.Size({.cpu = 1024, .gpu = 4096, .quick = 384, .tiny = 67}), limit = 1000;
  const float step = 3.0f / side;
  const auto escape = [step](int iterations, pb::OutputStream<int> pixel) {
    pixel.Write(peer::EscapeTime(pixel.Y(), pixel.X(), step, iterations));
  };
  pb::Stream<int> image(pb::Shape{side, side});
  bench.Ours(escape, limit, image);
  bench.Peers<decltype(peer::Mandelbrot)>("Mandelbrot", side, limit, bench.Out<int>(image));
  // Compilers fuse different products, which changes the count near the set's border.
  bench.Measure({.outliers = 0.01});
}

void BlackScholes(Bench& bench) {
  const auto price = [](pb::InputStream<float> spot, pb::InputStream<float> strike,
                        pb::InputStream<float> years, pb::OutputStream<float> call,
                        pb::OutputStream<float> put) {
    const peer::Prices prices = peer::PriceOption(spot.Current(), strike.Current(), years.Current());
    call.Write(prices.call);
    put.Write(prices.put);
  };
  const int n = bench.Size({.cpu = 1 << 22, .gpu = 1 << 25, .quick = 1 << 19, .tiny = 1001});
  const pb::Shape shape{n};
  const pb::Stream<float> spot = Random(shape, 5, 30), strike = Random(shape, 1, 100),
                          years = Random(shape, 0.25f, 10);
  pb::Stream<float> call(shape), put(shape);
  bench.Ours(price, spot, strike, years, call, put);
  bench.Peers<decltype(peer::BlackScholes)>("BlackScholes", n, bench.In(spot), bench.In(strike),
                                            bench.In(years), bench.Out<float>(call), bench.Out<float>(put));
  bench.Moves(20.0 * n);
  bench.Measure({.error = 1e-4});
}

void NBody(Bench& bench) {
  const auto accelerate = [](pb::InputStream<Body> self, pb::GatherStream<Body> all,
                             pb::OutputStream<Vector> out) {
    Vector total{};
    for (int j = 0; j < all.Width(); ++j) {
      const Vector pull = peer::Pull(self.Current(), all[j]);
      total = {total.x + pull.x, total.y + pull.y, total.z + pull.z};
    }
    out.Write(total);
  };
  const int n = bench.Size({.cpu = 8192, .gpu = 131072, .quick = 2048, .tiny = 101});
  pb::Stream<Body> bodies(pb::Shape{n});
  FillRandomly({&bodies.Edit()[0].x, 4 * bodies.Edit().size()}, 0, 1);
  for (Body& body : bodies.Edit()) body.mass /= n;
  pb::Stream<Vector> accelerations(pb::Shape{n});
  bench.Ours(accelerate, bodies, bodies, accelerations);
  bench.Peers<decltype(peer::NBody)>("NBody", n, bench.In(bodies), bench.Out<float>(accelerations));
  bench.Computes(20.0 * n * n);
  bench.Measure({.error = 1e-3});
}

const bool kAdded = AddRows({
    {"mandelbrot", Mandelbrot, Targets{{{"ispc"}, 1.2}, {{"openmp"}, 5}}, Targets{{{"cuda"}, 1}}},
    {"black-scholes", BlackScholes, Targets{kBestCpuPeer}, Targets{{{"cuda"}, 1}}},
    {"n-body", NBody, Targets{kBestCpuPeer, kCheapChecks}, Targets{{{"cuda"}, 1}, kCheapChecks}},
});

}  // namespace
}  // namespace benchmark
