// Kernels that read around their own element, or across the grid.
#include <algorithm>

#include "benchmarks/bench.hpp"

namespace benchmark {
namespace {

void Sobel(Bench& bench) {
  const auto edges = [](pb::InputStream<std::uint8_t> in, pb::OutputStream<std::uint8_t> out) {
    out.Write(peer::EdgeStrength([&](int dy, int dx) { return in.Neighbor(dy, dx); }));
  };
  const int side = bench.Size({.cpu = 8192, .gpu = 16384, .quick = 2048, .tiny = 67});
  pb::Stream<std::uint8_t> image(pb::Shape{side, side}), result(image.GetShape());
  // Faint noise, so that most results stay under the cap of 255.
  std::uint32_t state = 1;
  std::ranges::generate(image.Edit(), [&] { return 100 + ((state = state * 1664525 + 1013904223) >> 26); });
  bench.Ours(edges, image, result);
  bench.Peers<decltype(peer::Sobel)>("Sobel", side, bench.In(image), bench.Out<std::uint8_t>(result));
  bench.Moves(2.0 * image.Size());
  bench.Measure();
}

void Stencil(Bench& bench) {
  const auto diffuse = [](pb::InputStream<float> in, pb::OutputStream<float> out) {
    out.Write(peer::Diffuse([&](int dz, int dy, int dx) { return in.Neighbor(dz, dy, dx); }));
  };
  const int side = bench.Size({.cpu = 384, .gpu = 512, .quick = 160, .tiny = 19});
  pb::Stream<float> now = Random(pb::Shape{side, side, side}), next(now.GetShape());
  bench.Ours(diffuse, now, next);
  bench.Peers<decltype(peer::Stencil)>("Stencil", side, bench.In(now), bench.Out<float>(next));
  bench.Moves(8.0 * now.Size());
  bench.Measure({.error = 1e-6});
}

void Transpose(Bench& bench) {
  const auto transpose = [](pb::GatherStream<float> in, pb::OutputStream<float> out) {
    out.Write(in(out.X(), out.Y()));
  };
  const int side = bench.Size({.gpu = 8192, .quick = 2048, .tiny = 67});
  pb::Stream<float> matrix = Random(pb::Shape{side, side}), result(matrix.GetShape());
  bench.Ours(transpose, matrix, result);
  bench.Peers<decltype(peer::Transpose)>("Transpose", side, bench.In(matrix), bench.Out<float>(result));
  bench.Moves(8.0 * matrix.Size());
  bench.Measure();
}

const bool kAdded = AddRows({
    {"sobel", Sobel, Targets{kBestCpuPeer}, Targets{{{"cuda"}, 2.5}}},
    {"stencil", Stencil, Targets{kBestCpuPeer}, Targets{{{"cuda"}, 1.2}}},
    {"transpose", Transpose, kNotThere, Targets{{{"cuda"}, 1.5}, kCheapChecks}},
});

}  // namespace
}  // namespace benchmark
