// The examples that step through time, each against a plain loop.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "examples/heat.hpp"
#include "examples/mesh_flux.hpp"
#include "examples/n_body.hpp"
#include "tests/support/provider.hpp"

namespace pb = pbricks;

namespace {

const pb::Options kStrict{.allow_fallback = false};

/// A sine wave keeps its form under the method, so each step only scales it.
double HeatByModes(int side, int steps, double time, std::int64_t flat) {
  const double h = std::acos(-1.0) / (side + 1), r = time / steps * (side + 1) * (side + 1);
  const std::int64_t at[] = {flat / side / side + 1, flat / side % side + 1, flat % side + 1};
  double value = 0;
  for (const auto& mode : {std::array{1, 1, 1}, std::array{1, 2, 3}}) {
    double form = 1, sum = 0, product = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double decay = r * (2 - 2 * std::cos(mode[axis] * h));
      form *= std::sin(mode[axis] * h * static_cast<double>(at[axis]));
      sum += decay;
      product *= 1 + decay / 2;
    }
    value += form * std::pow(1 - sum / product, steps);
  }
  return value;
}

TEST_CASE("The heat example follows its scheme, and nears the exact solution at second order") {
  std::vector<double> errors;
  for (const int steps : {2, 4}) {
    const int side = 5 * steps - 1;
    const pb::Stream<double> u = heat::Solve(side, steps, 0.01, kStrict);
    const auto follows = [&](int flat) {
      return std::abs(u.Read()[flat] - HeatByModes(side, steps, 0.01, flat)) < 1e-12;
    };
    CHECK(std::ranges::all_of(pb::test::Iota(u.Size()), follows));
    pb::test::Strict(heat::kLargestError).GetResults(0.01, u, errors.emplace_back());
  }
  CHECK(errors[1] < 0.01);
  CHECK(std::abs(errors[0] / errors[1] - 4) < 0.5);
}

TEST_CASE("The mesh example matches a loop over cells, and conserves the dye") {
  const mesh::Mesh grid = mesh::Renumbered(mesh::Triangulate(9));
  const int cells = static_cast<int>(grid.cells.size());
  const std::vector<float> areas = mesh::Areas(grid);
  std::vector<float> start;
  for (int cell = 0; cell < cells; ++cell) start.push_back(static_cast<float>(cell % 7) / 6);
  pb::Stream<float> dye(start);
  constexpr float kStep = 0.003f;
  mesh::Advance(grid, dye, kStep, 10, kStrict);

  std::vector<double> expected(start.begin(), start.end());
  for (int step = 0; step < 10; ++step) {
    const std::vector<double> old = expected;
    for (int side = 0; side < 3 * cells; ++side) {
      const int cell = side / 3, from = grid.cells[cell][side % 3], to = grid.cells[cell][(side + 1) % 3];
      const double outflow = mesh::StreamFunction(grid.points[to]) - mesh::StreamFunction(grid.points[from]);
      for (int other = 0; other < cells; ++other) {
        const auto shared = [&](int point) { return point == from || point == to; };
        if (other == cell || std::ranges::count_if(grid.cells[other], shared) < 2) continue;
        expected[cell] -= kStep * outflow * old[outflow > 0 ? cell : other] / areas[cell];
      }
    }
  }
  CHECK(std::ranges::equal(dye.Read(), expected, [](double a, double b) { return std::abs(a - b) < 1e-5; }));
  CHECK(std::abs(std::accumulate(areas.begin(), areas.end(), 0.0) - 1) < 1e-6);
  const auto amount = [&](const float* values) {
    return std::inner_product(areas.begin(), areas.end(), values, 0.0);
  };
  CHECK(std::abs(amount(dye.begin()) - amount(start.data())) < 1e-6);
  CHECK(dye.ToVector() != start);
}

TEST_CASE("The N-body example matches a loop over pairs, with a partial tile") {
  std::vector<n_body::Body> start;
  for (int i = 0; i < 300; ++i)
    start.push_back({std::sin(i * 1.0f), std::cos(i * 2.3f), i / 300.0f, (1 + i % 3) / 600.0f});
  pb::Stream<n_body::Body> bodies(start);
  pb::Stream<n_body::Vector> velocities(bodies.GetShape(), {1, 0, 0});
  n_body::Advance(bodies, velocities, 0.5f, 1, kStrict);

  for (int i = 0; i < 300; ++i) {
    double x = start[i].x + 0.5, y = start[i].y, z = start[i].z;
    for (const n_body::Body& other : start) {
      const double dx = other.x - start[i].x, dy = other.y - start[i].y, dz = other.z - start[i].z;
      const double shift =
          0.25 * other.mass * std::pow(dx * dx + dy * dy + dz * dz + n_body::kSoftening, -1.5);
      x += shift * dx, y += shift * dy, z += shift * dz;
    }
    const n_body::Body found = bodies.Read()[i];
    REQUIRE(std::hypot(found.x - x, found.y - y, found.z - z) < 1e-5);
  }
}

}  // namespace
