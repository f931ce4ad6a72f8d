// Raises a matrix to a power by squaring it again and again. Streams stay on the device between the launches.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <utility>
#include <vector>

namespace pb = pbricks;

int main() {
  const pb::GpuBrick multiply(
      [](pb::GatherStream<double> a, pb::GatherStream<double> b, pb::OutputStream<double> c) {
        double total = 0;
        for (int k = 0; k < a.Width(); ++k) total += a(c.Y(), k) * b(k, c.X());
        c.Write(total);
      });

  // Row by row: the chance of sun, cloud and rain tomorrow, after a day of sun, cloud and rain.
  pb::Stream<double> weather(std::vector{0.7, 0.2, 0.1,  //
                                         0.3, 0.4, 0.3,  //
                                         0.2, 0.3, 0.5},
                             pb::Shape{3, 3});
  pb::Stream<double> squared(weather.GetShape());
  for (int days = 1; days < 64; days *= 2) {
    multiply.GetResults(weather, weather, squared);
    std::swap(weather, squared);
  }

  const auto chance = weather.Read();
  std::printf("in 64 days: sun %.4f, cloud %.4f, rain %.4f\n", chance[0], chance[1], chance[2]);
}
