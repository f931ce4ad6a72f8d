// The scheduler's work: transfers that overlap, data beyond the device's memory, fusion and choosing a brick.
#include <algorithm>
#include <vector>

#include "benchmarks/bench.hpp"

namespace benchmark {
namespace {

constexpr Sizes kGibibyte{.gpu = 1 << 28, .quick = 1 << 24, .tiny = 1 << 12};

std::vector<float> RandomVector(std::size_t size) {
  std::vector<float> values(size);
  FillRandomly(values, 0, 1);
  return values;
}

void HostMap(Bench& bench) {
  const int n = bench.Size(kGibibyte);
  std::vector<float> in = RandomVector(n), out(n);
  bench.Ours(kTwice, in, out);
  bench.Peers<decltype(peer::HostDoubling)>("HostDoubling", n, in.data(), bench.HostOut(std::span(out)));
  bench.Moves(8.0 * n);
  bench.Measure();
}

/// An input and an output of 4 GiB each under a limit of 1 GiB, against the map above over as many bytes.
void HostStencil(Bench& bench) {
  const auto blur = [](pb::InputStream<float> in, pb::OutputStream<float> out) {
    out.Write(0.25f * (in.Neighbor(-1, 0) + in.Neighbor(1, 0) + in.Neighbor(0, -1) + in.Neighbor(0, 1)));
  };
  const std::size_t n = bench.Size({.gpu = 1 << 28, .quick = 1 << 24, .tiny = 1 << 20}), width = 4096;
  const pb::Shape shape{4 * n / width, width};
  std::vector<float> in = RandomVector(4 * n), out(4 * n);
  bench.OursBy([&](pb::Options options) {
    options.memory_limit = n * sizeof(float);
    return [&, brick = pb::GpuBrick(blur, options)] {
      return brick.GetResults(pb::View(in, shape), pb::View(out, shape));
    };
  });
  bench.Rival("host map", [&, brick = pb::GpuBrick(kTwice, bench.GetOptions())] {
    pb::Report report;
    for (std::size_t first = 0; first < 4 * n; first += n) {
      std::span<float> piece(&out[first], n);
      report = brick.GetResults(std::span(&in[first], n), piece);
    }
    return report;
  });
  bench.Moves(32.0 * n);
  bench.Measure();

  // One element of each row, so that every cut between two pieces is looked at.
  for (std::size_t i = width + 1; i < 4 * n - width; i += width) {
    bench.Require(out[i] == 0.25f * (in[i - width] + in[i + width] + in[i - 1] + in[i + 1]));
  }
}

void FusedPipe(Bench& bench) {
  const auto shift = [](pb::InputStream<float> in, pb::OutputStream<float> out) {
    out.Write(in.Current() + 1);
  };
  const auto square = [](pb::InputStream<float> in, pb::OutputStream<float> out) {
    out.Write(in.Current() * in.Current());
  };
  const int n = bench.Size({.cpu = 1 << 26, .gpu = 1 << 27, .quick = 1 << 23, .tiny = 1001});
  const pb::Shape shape{n};
  pb::Stream<float> in = Random(shape), fused(shape), between(shape), separate(shape);
  const pb::GpuBrick first(kTwice, bench.GetOptions());
  const pb::GpuBrick second(shift, bench.GetOptions());
  const pb::GpuBrick third(square, bench.GetOptions());
  bench.Rival("pbricks",
              [&, pipe = pb::PipeBrick(first, second, third)] { return pipe.GetResults(in, fused); });
  bench.Rival("three launches", [&] {
    first.GetResults(in, separate);
    second.GetResults(separate, between);
    return third.GetResults(between, separate);
  });
  bench.Moves(8.0 * n);
  bench.Measure();
  // Doubling is exact, so fusing it with the addition changes no bit.
  bench.Require(std::ranges::equal(fused.Read(), separate.Read()));
}

/// The data is on the host, as it is for a caller who has not chosen a device. `launch(brick, side, out)`
/// runs the kernel on a square, and past 2^`slow_limit` elements the bricks without a JIT are too slow to
/// try.
template <class Kernel, class Launch>
void AutoAgainstFixed(Bench& bench, const Kernel& kernel, int slow_limit, const Launch& launch) {
  const int largest = bench.Size({.cpu = 26, .quick = 18, .tiny = 8});
  bench.SetBudget(0.15);
  for (int power = 8; power <= largest; power += 2) {
    const int side = 1 << power / 2;
    std::vector<float> ours(side * side), theirs(side * side);
    const auto automatic = [&, brick = pb::AutoBrick(kernel)] { return launch(brick, side, ours); };
    // It compiles, and at first starts the GPU's driver, in the background, where no Report shows it.
    bench.Settle(automatic, power == 8 && pb::IsAvailable("cuda") ? 2 : 0.3);
    bench.Rival("pbricks", automatic);
    for (const std::string provider : {"seq", "native", "cpu", "cuda"}) {
      const bool too_slow = power > slow_limit && (provider == "seq" || provider == "native");
      if (too_slow || !pb::IsAvailable(provider)) continue;
      const pb::GpuBrick brick(kernel, {.provider = provider, .allow_fallback = false, .check_races = false});
      bench.Rival("fixed", [&, brick] { return launch(brick, side, theirs); }, provider);
    }
    bench.Measure({}, "-2^" + std::to_string(power));
    bench.Require(ours == theirs);
  }
}

void AutoDoubling(Bench& bench) {
  const std::vector<float> in = RandomVector(bench.Size({.cpu = 1 << 26, .quick = 1 << 18, .tiny = 1 << 8}));
  AutoAgainstFixed(bench, kTwice, 20, [&](const auto& brick, int side, std::vector<float>& out) {
    return brick.GetResults(std::span(in).first(side * side), out);
  });
}

void AutoMandelbrot(Bench& bench) {
  const auto escape = [](pb::OutputStream<float> pixel) {
    pixel.Write(peer::EscapeTime(pixel.Y(), pixel.X(), 3.0f / pixel.Width(), 100));
  };
  AutoAgainstFixed(bench, escape, 14, [](const auto& brick, int side, std::vector<float>& out) {
    return brick.GetResults(pb::View(out, pb::Shape{side, side}));
  });
}

const Target kNearBestFixed{{"fixed"}, 1 / 1.3, 2e-6};

const bool kAdded = AddRows({
    {"host-map", HostMap, kNotThere, Targets{{{"cuda"}, 2}}},
    {"host-stencil", HostStencil, kNotThere, Targets{{{"host map"}, 0.8}}},
    {"pipe", FusedPipe, Targets{{{"three launches"}, 2.5}}, Targets{{{"three launches"}, 2.5}}},
    {"auto-doubling", AutoDoubling, Targets{kNearBestFixed}, kNotThere},
    {"auto-mandelbrot", AutoMandelbrot, Targets{kNearBestFixed}, kNotThere},
});

}  // namespace
}  // namespace benchmark
