// Prints the seconds that a process's first launch takes.
// Arguments: "doubling" or "mandelbrot"; a provider, or "AutoBrick"; the side of a square domain.
#include <chrono>
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <string>
#include <vector>

#include "benchmarks/peers/formulas.hpp"

namespace pb = pbricks;

namespace {

template <class Kernel, class... Args>
void Time(const Kernel& kernel, const std::string& where, const Args&... args) {
  const auto start = std::chrono::steady_clock::now();
  if (where == "AutoBrick") {
    pb::AutoBrick(kernel).GetResults(args...);
  } else {
    pb::GpuBrick(kernel, {.provider = where, .allow_fallback = false, .check_races = false})
        .GetResults(args...);
  }
  std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const pb::Shape shape{std::stoi(argv[3]), std::stoi(argv[3])};
  std::vector<float> in(shape.Size(), 1), out(shape.Size(), 1);
  const auto twice = [](pb::InputStream<float> x, pb::OutputStream<float> y) { y.Write(2 * x.Current()); };
  const auto escape = [](pb::OutputStream<float> point) {
    point.Write(peer::EscapeTime(point.Y(), point.X(), 3.0f / point.Width(), 100));
  };
  if (std::string(argv[1]) == "doubling") {
    Time(twice, argv[2], pb::View(in, shape), pb::View(out, shape));
  } else {
    Time(escape, argv[2], pb::View(out, shape));
  }
}
