// Finds the edges in a picture. PBRICKS_PROVIDER chooses where it runs; the bytes are the same everywhere.
//   sobel PICTURE EDGES.png
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <pbricks/pbricks.hpp>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace pb = pbricks;

// Neighbor repeats the border, so the kernel has no special case for it.
constexpr auto kSobel = [](pb::InputStream<std::uint8_t> in, pb::OutputStream<std::uint8_t> out) {
  int across = 0, down = 0;
  for (int i = -1; i <= 1; ++i) {
    const int weight = i == 0 ? 2 : 1;
    across += weight * (in.Neighbor(i, 1) - in.Neighbor(i, -1));
    down += weight * (in.Neighbor(1, i) - in.Neighbor(-1, i));
  }
  const float strength = std::sqrt(static_cast<float>(across * across + down * down));
  out.Write(static_cast<std::uint8_t>(std::min(strength, 255.0f)));
};

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 2, 2, "sobel PICTURE EDGES.png\nPICTURE is a PNG or a JPEG.");
  const std::string path = arguments.Output(2, "");
  const auto picture = LoadImage<std::uint8_t>(arguments.Input(1));
  auto edges = picture;

  const pb::Shape shape{picture.height, picture.width};
  const pb::Report report =
      pb::GpuBrick(kSobel).GetResults(pb::View(picture.pixels, shape), pb::View(edges.pixels, shape));

  SavePng(path, edges);
  std::printf("%d x %d pixels on %s\n", picture.width, picture.height, report.provider.c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sobel: %s\n", error.what());
  return 1;
}
