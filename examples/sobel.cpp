// Finds the edges in a picture. PBRICKS_PROVIDER chooses where it runs; the bytes are the same everywhere.
//   sobel PICTURE EDGES.png
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <pbricks/pbricks.hpp>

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
  if (argc != 3) {
    std::fprintf(stderr, "usage: sobel PICTURE EDGES.png\nPICTURE is a PNG or a JPEG.\n");
    return 2;
  }
  if (std::error_code ignored; std::filesystem::equivalent(argv[1], argv[2], ignored)) {
    throw std::runtime_error("the edges would overwrite the picture; name another file");
  }
  const auto picture = LoadImage<std::uint8_t>(argv[1]);
  auto edges = picture;

  const pb::Shape shape{picture.height, picture.width};
  const pb::Report report =
      pb::GpuBrick(kSobel).GetResults(pb::View(picture.pixels, shape), pb::View(edges.pixels, shape));

  SavePng(argv[2], edges);
  std::printf("%d x %d pixels on %s\n", picture.width, picture.height, report.provider.c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sobel: %s\n", error.what());
  return 1;
}
