// Clusters simulated events of a pixel detector, several at once, and draws one module of the first.
#include "pixel_clusters.hpp"

#include <cstdio>
#include <deque>
#include <future>
#include <random>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace {

/// Each particle leaves a short crooked track.
std::vector<std::uint32_t> Simulate(int event, int particles) {
  std::mt19937 random(event);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  std::vector<std::uint32_t> words;
  for (int particle = 0; particle < particles; ++particle) {
    detector::Pixel pixel{below(detector::kModules), 8 + below(240), below(248), 1};
    for (int length = 1 + below(7); length > 0; --length, ++pixel.column, pixel.row += below(3) - 1) {
      pixel.charge = 1 + below(256);
      words.push_back(detector::Pack(pixel));
    }
  }
  return words;
}

Image<Rgb> DrawFirstModule(const std::vector<std::uint32_t>& words,
                           const std::vector<detector::Cluster>& clusters) {
  constexpr int kZoom = 4, kSide = 256 * kZoom;
  Image<Rgb> picture{kSide, kSide, std::vector<Rgb>(kSide * kSide)};
  const auto paint = [&](float row, float column, int size, Rgb colour) {
    const int top = static_cast<int>(row * kZoom) + (kZoom - size) / 2;
    const int left = static_cast<int>(column * kZoom) + (kZoom - size) / 2;
    for (int y = top; y < top + size; ++y) std::fill_n(&picture.pixels[y * kSide + left], size, colour);
  };
  for (const std::uint32_t word : words) {
    const auto level = static_cast<std::uint8_t>(64 + word % 256 * 3 / 4);
    if (word >> 24 == 0) paint(word >> 16 & 255, word >> 8 & 255, kZoom, {0, level, level});
  }
  for (const detector::Cluster& cluster : clusters) {
    if (cluster.module == 0) paint(cluster.row, cluster.column, 2, {255, 0, 0});
  }
  return picture;
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 0, 3, "pixel_clusters [EVENTS [PARTICLES [PICTURE.png]]]");
  const int events = arguments.Number(1, 16, 1, 1'000'000),
            particles = arguments.Number(2, 20'000, 0, 10'000'000);
  const std::string path = arguments.Output(3, "pixel_clusters.png");

  // Events share no stream, so one's transfers and waits overlap with the others' kernels.
  constexpr int kInFlight = 4;
  std::deque<std::future<std::vector<detector::Cluster>>> pending;
  for (int started = 0, done = 0; done < events; ++done, pending.pop_front()) {
    for (; started < std::min(done + kInFlight, events); ++started) {
      pending.push_back(std::async(std::launch::async,
                                   [=] { return detector::FindClusters(Simulate(started, particles)); }));
    }
    const std::vector<detector::Cluster> clusters = pending.front().get();
    std::printf("event %d: %zu clusters\n", done, clusters.size());
    if (done == 0) SavePng(path, DrawFirstModule(Simulate(0, particles), clusters));
  }
  std::printf("wrote %s\n", path.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "pixel_clusters: %s\n", error.what());
  return 1;
}
