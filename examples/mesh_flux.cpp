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
    const auto corner = [&](int which) {
      const Point at = mesh.points[mesh.cells[cell][which]];
      return Point{kSide * at.x, kSide * at.y};
    };
    const auto clear = static_cast<std::uint8_t>(255 * std::clamp(1 - dye[cell], 0.0f, 1.0f));
    FillTriangle(picture, corner(0), corner(1), corner(2), {clear, clear, 200});
  }
  return picture;
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 0, 2, "mesh_flux [SIDE [PICTURE.png]]");
  const int side = arguments.Number(1, 100, 1, 4000);
  const std::string path = arguments.Output(2, "mesh_flux.png");
  const mesh::Mesh mesh = mesh::Renumbered(mesh::Triangulate(side));

  pb::Stream<float> dye(mesh::Start(mesh));
  const std::vector<float> areas = mesh::Areas(mesh);
  const auto amount = [&] { return std::inner_product(areas.begin(), areas.end(), dye.begin(), 0.0); };
  const double before = amount();

  // In a step this short, no cell loses more than it holds.
  const int steps = 30 * side;
  mesh::Advance(mesh, dye, 1.0f / steps, steps);

  std::printf("%zu cells, %d steps: %.5f of dye before, %.5f after\n", mesh.cells.size(), steps, before,
              amount());
  SavePng(path, Draw(mesh, dye.Read()));
  std::printf("wrote %s\n", path.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "mesh_flux: %s\n", error.what());
  return 1;
}
