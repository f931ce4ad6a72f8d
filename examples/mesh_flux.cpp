// Stirs a dye on an unstructured mesh, shows that none is lost, and draws the result.
#include "mesh_flux.hpp"

#include <cstdio>
#include <numeric>

#include "support/arguments.hpp"
#include "support/image.hpp"

namespace pb = pbricks;

namespace {

Image<Rgb> Draw(const mesh::Mesh& mesh, std::span<const float> dye) {
  constexpr int kSide = 768;
  Image<Rgb> picture{kSide, kSide, std::vector<Rgb>(kSide * kSide)};
  for (std::size_t cell = 0; cell < dye.size(); ++cell) {
    const auto corner = [&](int which) { return mesh.points[mesh.cells[cell][which]]; };
    const mesh::Point a = corner(0), b = corner(1), c = corner(2);
    const auto clear = static_cast<std::uint8_t>(255 * std::clamp(1 - dye[cell], 0.0f, 1.0f));
    for (int y = kSide * std::min({a.y, b.y, c.y}); y < kSide * std::max({a.y, b.y, c.y}); ++y) {
      for (int x = kSide * std::min({a.x, b.x, c.x}); x < kSide * std::max({a.x, b.x, c.x}); ++x) {
        const mesh::Point at{(x + 0.5) / kSide, (y + 0.5) / kSide};
        if (std::min({Turn(a, b, at), Turn(b, c, at), Turn(c, a, at)}) >= 0)
          picture.pixels[y * kSide + x] = {clear, clear, 200};
      }
    }
  }
  return picture;
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 0, 2, "mesh_flux [SIDE [PICTURE.png]]");
  const int side = arguments.Number(1, 100, 1, 4000);
  const std::string path = arguments.Output(2, "mesh_flux.png");
  const mesh::Mesh mesh = mesh::Triangulate(side);

  std::vector<float> start;
  for (const auto& cell : mesh.cells) start.push_back(mesh.points[cell[0]].x < 0.5 ? 1 : 0);
  pb::Stream<float> dye(start);
  const std::vector<float> areas = mesh::Areas(mesh);
  const auto amount = [&] { return std::inner_product(areas.begin(), areas.end(), dye.begin(), 0.0); };
  const double before = amount();

  // In a step this short, no cell loses more than it holds.
  const int steps = 30 * side;
  mesh::Advance(mesh, dye, 1.0f / steps, steps);

  std::printf("%zu cells, %d steps: %.5f of dye before, %.5f after\n", start.size(), steps, before, amount());
  SavePng(path, Draw(mesh, dye.Read()));
  std::printf("wrote %s\n", path.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "mesh_flux: %s\n", error.what());
  return 1;
}
