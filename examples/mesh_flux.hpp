// Carries a dye round a vortex on a mesh of triangles, by upwind finite volumes. The loop is over
// edges, and each edge adds to the two cells that it parts.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <pbricks/meshes.hpp>
#include <random>
#include <utility>
#include <vector>

#include "examples/support/triangles.hpp"

namespace mesh {

namespace pb = pbricks;

/// `flow` is the volume that crosses from the edge's first cell to its second in unit time.
inline constexpr auto kFlux = [](pb::InputStream<float> flow, pb::MappedStream<float> dye,
                                 pb::IncrementStream<float> gain) {
  const float flux = flow.Current() * dye[flow.Current() > 0 ? 0 : 1];
  gain.Add(0, -flux);
  gain.Add(1, flux);
};

inline constexpr auto kUpdate = [](float dt, pb::InputStream<float> area, pb::OutputStream<float> gain,
                                   pb::OutputStream<float> dye) {
  dye.Write(dye.Current() + dt * gain.Current() / area.Current());
  gain.Write(0);
};

/// The flow between two points is the difference of this, which is zero on the unit square's walls.
inline double StreamFunction(Point at) {
  return std::sin(std::numbers::pi * at.x) * std::sin(std::numbers::pi * at.y);
}

struct Mesh {
  std::vector<Point> points;
  std::vector<std::array<int, 3>> cells;  ///< Each turns left.
};

/// A grid of the unit square, with its inner points shaken and its squares cut either way at random.
inline Mesh Triangulate(int side) {
  std::mt19937 random(side);
  const auto shaken = [&](int i) { return (i + (i % side == 0 ? 0 : 0.4 * random() / 0x1p32 - 0.2)) / side; };
  Mesh mesh;
  for (int y = 0; y <= side; ++y) {
    for (int x = 0; x <= side; ++x) {
      mesh.points.push_back({shaken(x), shaken(y)});
      if (x == side || y == side) continue;
      const int first = y * (side + 1) + x;
      std::array corners{first, first + 1, first + side + 2, first + side + 1};
      std::ranges::rotate(corners, corners.begin() + random() % 2);
      mesh.cells.push_back({corners[0], corners[1], corners[2]});
      mesh.cells.push_back({corners[0], corners[2], corners[3]});
    }
  }
  return mesh;
}

struct Edges {
  std::vector<int> cells;  ///< Two for each edge.
  std::vector<float> flows;
};

/// Takes any mesh. A side of only one cell is a wall. The edges follow the order of the cells.
inline Edges FindEdges(const Mesh& mesh) {
  std::map<std::pair<int, int>, int> unmatched;
  Edges edges;
  for (int cell = 0; cell < std::ssize(mesh.cells); ++cell) {
    for (int corner = 0; corner < 3; ++corner) {
      const int from = mesh.cells[cell][corner], to = mesh.cells[cell][(corner + 1) % 3];
      const double flow = StreamFunction(mesh.points[to]) - StreamFunction(mesh.points[from]);
      if (const auto other = unmatched.extract({to, from})) {
        edges.cells.insert(edges.cells.end(), {cell, other.mapped()});
        edges.flows.push_back(static_cast<float>(flow));
      } else {
        unmatched[{from, to}] = cell;
      }
    }
  }
  return edges;
}

/// Gives neighbouring cells neighbouring numbers, so that cores, devices and ranks each get a compact part.
inline Mesh Renumbered(const Mesh& mesh) {
  Mesh ordered{mesh.points, {}};
  for (const int old : pb::OrderTargets(pb::Map(FindEdges(mesh).cells, 2, std::ssize(mesh.cells))))
    ordered.cells.push_back(mesh.cells[old]);
  return ordered;
}

/// The left half of the square is dyed.
inline std::vector<float> Start(const Mesh& mesh) {
  std::vector<float> dye;
  for (const auto& cell : mesh.cells) dye.push_back(mesh.points[cell[0]].x < 0.5 ? 1 : 0);
  return dye;
}

inline std::vector<float> Areas(const Mesh& mesh) {
  std::vector<float> areas;
  for (const auto& [a, b, c] : mesh.cells) {
    areas.push_back(static_cast<float>(Turn(mesh.points[a], mesh.points[b], mesh.points[c]) / 2));
  }
  return areas;
}

inline void Advance(const Mesh& mesh, pb::Stream<float>& dye, float dt, int steps,
                    const pb::Options& options = {}) {
  const Edges edges = FindEdges(mesh);
  const pb::Map sides(edges.cells, 2, dye.Size());
  const pb::Stream<float> flows(edges.flows), areas(Areas(mesh));
  pb::Stream<float> gains(dye.GetShape());
  for (int step = 0; step < steps; ++step) {
    pb::GpuBrick(kFlux, options).Launch(flows, pb::Via(sides, dye), pb::Via(sides, gains));
    pb::GpuBrick(kUpdate, options).Launch(dt, areas, gains, dye);
  }
}

}  // namespace mesh
