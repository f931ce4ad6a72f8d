// Draws the Mandelbrot set on every brick and device, and compares their times and their results.
//   mandelbrot [PICTURE.png]
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <string>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace pb = pbricks;

namespace {

constexpr int kHeight = 720, kWidth = 1280, kLimit = 500;

constexpr auto kEscapeTime = [](pb::OutputStream<int> pixel) {
  const float step = 2.4f / pixel.Height();
  const float real = step * pixel.X() - 2.75f, imaginary = step * pixel.Y() - 1.2f;
  float x = 0, y = 0;
  int count = 0;
  for (; count < kLimit && x * x + y * y < 4; ++count) {
    const float next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
  }
  pixel.Write(count);
};

constexpr auto kColour = [](pb::InputStream<int> count, pb::OutputStream<Rgb> pixel) {
  if (count.Current() == kLimit) return pixel.Write({0, 0, 0});
  const float t = std::log(1.0f + count.Current()) / std::log(1.0f * kLimit), u = 1 - t;
  const auto level = [](float value) { return static_cast<std::uint8_t>(255 * std::min(value, 1.0f)); };
  pixel.Write({level(9 * u * t * t * t + t * t * t), level(15 * u * u * t * t), level(8.5f * u * u * u * t)});
};

template <class Brick>
double Milliseconds(const Brick& brick, pb::Stream<int>& counts) {
  const auto start = std::chrono::steady_clock::now();
  brick.GetResults(counts);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// Prints a line of the table for each brick, and says whether all gave the same bits as `expected`.
bool CompareBricks(pb::Stream<int>& expected) {
  std::printf("%-15s %-13s %10s %10s %9s  %s\n", "brick", "provider", "first (ms)", "best (ms)", "speed-up",
              "bits");
  const double sequential = Milliseconds(pb::SeqBrick(kEscapeTime), expected);
  std::printf("%-15s %-13s %10.1f %10.2f %8.1fx  reference\n", "SeqBrick", "seq", sequential, sequential,
              1.0);

  bool all_same = true;
  const auto compare = [&](const char* name, const std::string& provider, const auto& brick) {
    pb::Stream<int> counts(expected.GetShape());
    std::printf("%-15s %-13s ", name, provider.c_str());
    try {
      const double first = Milliseconds(brick, counts);
      double best = first;
      for (int run = 0; run < 2; ++run) best = std::min(best, Milliseconds(brick, counts));
      const bool same = std::ranges::equal(counts.Read(), expected.Read());
      std::printf("%10.1f %10.2f %8.1fx  %s\n", first, best, sequential / best, same ? "same" : "DIFFERENT");
      all_same &= same;
    } catch (const pb::ProviderError& error) {
      std::printf("unavailable: %s\n", error.what());
    }
  };

  compare("GpuBrick", "native", pb::GpuBrick(kEscapeTime, {.provider = "native"}));
  compare("MulticoreBrick", "cpu", pb::MulticoreBrick(kEscapeTime, {.allow_fallback = false}));
  for (const auto& device : pb::Devices()) {
    if (device.provider == "cpu" || device.provider == "native" || device.provider == "seq") continue;
    const std::string provider = device.provider + ":" + std::to_string(device.index);
    compare("GpuBrick", provider, pb::GpuBrick(kEscapeTime, {.provider = provider, .allow_fallback = false}));
  }
  return all_same;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string path =
      Arguments(argc, argv, 0, 1, "mandelbrot [PICTURE.png]").Output(1, "mandelbrot.png");
  const pb::Shape shape{kHeight, kWidth};
  pb::Stream<int> counts(shape);
  const bool all_same = CompareBricks(counts);

  Image<Rgb> picture{kHeight, kWidth, std::vector<Rgb>(shape.Size())};
  pb::GpuBrick(kColour).GetResults(counts, pb::View(picture.pixels, shape));

  SavePng(path, picture);
  std::printf("wrote %s\n", path.c_str());
  return all_same ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "mandelbrot: %s\n", error.what());
  return 1;
}
