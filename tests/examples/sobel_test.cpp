// Runs the Sobel example, as a user would, on scikit-image's photographs.
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "examples/support/image.hpp"
#include "tests/support/provider.hpp"
#include "tests/support/system.hpp"

namespace {

std::vector<std::uint8_t> ReferenceEdges(const Image<std::uint8_t>& image) {
  constexpr int kAcross[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
  std::vector<std::uint8_t> edges;
  for (int pixel = 0; pixel < image.height * image.width; ++pixel) {
    int across = 0, down = 0;
    for (int tap = 0; tap < 9; ++tap) {
      const int y = std::clamp(pixel / image.width + tap / 3 - 1, 0, image.height - 1);
      const int x = std::clamp(pixel % image.width + tap % 3 - 1, 0, image.width - 1);
      across += kAcross[tap / 3][tap % 3] * image.pixels[y * image.width + x];
      down += kAcross[tap % 3][tap / 3] * image.pixels[y * image.width + x];
    }
    edges.push_back(static_cast<std::uint8_t>(std::min(255.0, std::sqrt(across * across + down * down))));
  }
  return edges;
}

/// Requires that the example ran on this provider.
std::vector<std::uint8_t> RunSobel(const std::string& provider, const std::string& photograph) {
  const pbricks::test::TemporaryFolder folder;
  const std::string result = folder.Path() / "edges.png";
  const auto run =
      pbricks::test::Process({"env", "PBRICKS_PROVIDER=" + provider, SOBEL, photograph, result}).Finish();
  CAPTURE(run.output);
  REQUIRE(run.status == 0);
  REQUIRE(run.Says(" pixels on " + provider + "\n"));
  return LoadImage<std::uint8_t>(result).pixels;
}

}  // namespace

TEST_CASE("Sobel gives the same bytes as seq and as a plain loop") {
  const std::string photograph = PHOTOGRAPHS "/" + std::string(GENERATE("chelsea.png", "rocket.jpg"));
  if (access(photograph.c_str(), R_OK) != 0) {
    std::puts("skipped: the photographs of Debian's python3-skimage were not found");
    std::exit(77);
  }
  const auto expected = ReferenceEdges(LoadImage<std::uint8_t>(photograph));
  REQUIRE(std::ranges::count(expected, 255) > 100);
  CHECK((RunSobel("seq", photograph) == expected));
  CHECK((RunSobel(pbricks::CurrentProvider(), photograph) == expected));
}
