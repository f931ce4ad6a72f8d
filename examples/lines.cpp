// Marks the strongest straight lines of a photograph: a Sobel filter piped into a Hough transform.
#include "lines.hpp"

#include <cstdio>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace pb = pbricks;

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 1, 3, "lines PHOTOGRAPH [COUNT [PICTURE.png]]");
  const int count = arguments.Number(2, 8, 1, 1000);
  const std::string path = arguments.Output(3, "lines.png");
  Image<Rgb> picture = LoadImage<Rgb>(arguments.Input(1));
  const pb::Shape shape{picture.height, picture.width};
  const pb::Stream<std::uint8_t> grey(Grey(picture).pixels, shape);

  const pb::GpuBrick draw([](lines::Vector normal, int distance, pb::OutputStream<Rgb> pixel) {
    if (std::abs(pixel.X() * normal.x + pixel.Y() * normal.y - distance) < 0.8f) pixel.Write({255, 0, 0});
  });
  pb::Stream<Rgb> canvas(picture.pixels, shape);
  for (const lines::Line& line : lines::Strongest(lines::Vote(grey), count)) {
    std::printf("%d votes: normal at %d degrees, distance %d\n", line.votes, line.degrees, line.distance);
    draw.Launch(lines::Normal(line.degrees), line.distance, canvas);
  }
  picture.pixels = canvas.ToVector();
  SavePng(path, picture);
  std::printf("wrote %s\n", path.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "lines: %s\n", error.what());
  return 1;
}
