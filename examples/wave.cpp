// Recovers a field of wave speeds from simulated recordings, and draws the true field beside the recovered
// one.
#include "wave.hpp"

#include <algorithm>
#include <cstdio>
#include <string>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace pb = pbricks;

constexpr int kPanel = 256, kGap = 8;

constexpr auto kDraw = [](pb::GatherStream<float> truth, pb::GatherStream<float> found,
                          pb::OutputStream<Rgb> pixel) {
  const int column = pixel.X() % (kPanel + kGap);
  if (column >= kPanel) return pixel.Write({0, 0, 0});
  const int y = pixel.Y() * truth.Height() / kPanel, x = column * truth.Width() / kPanel;
  const float excess = 9 * ((pixel.X() < kPanel ? truth(y, x) : found(y, x)) / wave::kPlainSpeed - 1);
  const auto level = [](float share) {
    return static_cast<std::uint8_t>(255 * std::clamp(share, 0.0F, 1.0F));
  };
  pixel.Write({level(1 + excess), level(1 - 0.7F * std::abs(excess)), level(1 - excess)});
};

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 0, 3, "wave [SIDE [ROUNDS [PICTURE.png]]]");
  const int side = arguments.Number(1, 64, 16, 1000), rounds = arguments.Number(2, 40, 1, 10'000);
  const std::string path = arguments.Output(3, "wave.png");

  pb::Stream<float> truth(pb::Shape{side, side});
  pb::GpuBrick(wave::kTrueSpeed).GetResults(truth);
  const pb::Stream<float> found =
      wave::Recover(wave::Recordings(truth), side, rounds, {}, [&](int round, double misfit) {
        if (round % 5 == 0 || round + 1 == rounds) std::printf("round %d: misfit %.3g\n", round, misfit);
      });

  pb::Stream<Rgb> picture(pb::Shape{kPanel, 2 * kPanel + kGap});
  pb::GpuBrick(kDraw).GetResults(truth, found, picture);
  SavePng(path, Image<Rgb>{kPanel, 2 * kPanel + kGap, picture.ToVector()});
  std::printf("wrote %s\n", path.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "wave: %s\n", error.what());
  return 1;
}
