// Solves the heat equation in a cube, compares with the exact solution and draws the middle plane.
#include "heat.hpp"

#include <algorithm>
#include <cstdio>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace pb = pbricks;

constexpr auto kDraw = [](pb::GatherStream<double> u, pb::OutputStream<Rgb> pixel) {
  const double value =
      u(u.Depth() / 2, pixel.Y() * u.Height() / pixel.Height(), pixel.X() * u.Width() / pixel.Width());
  const auto level = [](double share) {
    return static_cast<std::uint8_t>(255 * std::clamp(share, 0.0, 1.0));
  };
  pixel.Write({level(3 * value), level(2 * value - 0.6), level(-6 * value)});
};

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 0, 3, "heat [SIDE [STEPS [PICTURE.png]]]");
  const int side = arguments.Number(1, 64, 1, 2000), steps = arguments.Number(2, 20, 1, 1'000'000);
  const std::string path = arguments.Output(3, "heat.png");
  constexpr double kTime = 0.01;

  const pb::Stream<double> u = heat::Solve(side, steps, kTime);
  double error = 0;
  const pb::Report report = pb::GpuBrick(heat::kLargestError).GetResults(kTime, u, error);
  std::printf("%d^3 points, %d steps on %s: largest error %.2e\n", side, steps, report.provider.c_str(),
              error);

  pb::Stream<Rgb> picture(pb::Shape{512, 512});
  pb::GpuBrick(kDraw).GetResults(u, picture);
  SavePng(path, Image<Rgb>{512, 512, picture.ToVector()});
  std::printf("wrote %s\n", path.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "heat: %s\n", error.what());
  return 1;
}
