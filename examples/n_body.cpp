// Lets a spinning disc of stars pull itself into arms and clumps, and draws it from above.
#include "n_body.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numbers>
#include <random>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace pb = pbricks;

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 0, 3, "n_body [BODIES [STEPS [PICTURE.png]]]");
  const int count = arguments.Number(1, 8192, 1, 100'000'000), steps = arguments.Number(2, 200, 1, 1'000'000);
  const std::string path = arguments.Output(3, "n_body.png");

  pb::Stream<n_body::Body> bodies(pb::Shape{count});
  pb::Stream<n_body::Vector> velocities(pb::Shape{count});
  auto uniform = [random = std::mt19937()]() mutable { return static_cast<float>(random()) * 0x1p-32f; };
  for (auto velocity = velocities.Edit().begin(); n_body::Body& body : bodies.Edit()) {
    const float radius = std::sqrt(uniform()), angle = 2 * std::numbers::pi_v<float> * uniform();
    body = {radius * std::cos(angle), radius * std::sin(angle), 0.05f * uniform(), 1.0f / count};
    *velocity++ = {-1.2f * body.y, 1.2f * body.x, 0};
  }

  const auto start = std::chrono::steady_clock::now();
  n_body::Advance(bodies, velocities, 0.01f, steps, {.math = pb::Math::kFast});
  const std::span<const n_body::Body> stars = bodies.Read();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("%d bodies, %d steps: %.2f billion pairs a second\n", count, steps,
              1e-9 * count * count * steps / seconds.count());

  constexpr int kSide = 768;
  Image<std::uint8_t> picture{kSide, kSide, std::vector<std::uint8_t>(kSide * kSide)};
  for (const n_body::Body& star : stars) {
    if (std::max(std::abs(star.x), std::abs(star.y)) > 1.49f) continue;
    const auto place = [](float at) { return static_cast<int>((at + 1.5f) * kSide / 3); };
    std::uint8_t& pixel = picture.pixels[place(star.y) * kSide + place(star.x)];
    pixel += (255 - pixel) * 2 / 3;
  }
  SavePng(path, picture);
  std::printf("wrote %s\n", path.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "n_body: %s\n", error.what());
  return 1;
}
