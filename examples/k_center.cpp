// Repaints a photograph with a few of its colours, chosen by k-center clustering.
#include "k_center.hpp"

#include <cmath>
#include <cstdio>

#include "support/arguments.hpp"

namespace pb = pbricks;

constexpr auto kRepaint = [](pb::InputStream<Rgb> point, pb::GatherStream<Rgb> centres,
                             pb::OutputStream<Rgb> out) {
  out.Write(k_center::Nearest(point.Current(), centres));
};

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 1, 3, "k_center PHOTOGRAPH [COLOURS [PICTURE.png]]");
  const int k = arguments.Number(2, 32, 1, 4096);
  const std::string path = arguments.Output(3, "k_center.png");
  Image<Rgb> picture = LoadImage<Rgb>(arguments.Input(1));
  const pb::Stream<Rgb> points(picture.pixels);

  const std::vector<Rgb> centres = k_center::FarthestFirst(points, k);
  std::printf("farthest first: radius %.1f\n", std::sqrt(k_center::Cost(points, centres)));
  constexpr int kParts = 128;
  const std::vector<Rgb> merged = k_center::InTwoRounds(points, k, kParts);
  std::printf("two rounds, %d parts: radius %.1f\n", kParts, std::sqrt(k_center::Cost(points, merged)));

  const pb::Report report = pb::GpuBrick(kRepaint).GetResults(points, centres, picture.pixels);
  SavePng(path, picture);
  std::printf("wrote %s in %d colours on %s\n", path.c_str(), k, report.provider.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "k_center: %s\n", error.what());
  return 1;
}
