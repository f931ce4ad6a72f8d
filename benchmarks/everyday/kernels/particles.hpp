// Particles, and sums of them in bins and on grids.
#pragma once

#include <array>
#include <numeric>

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

struct Particle {
  float x, y, z, vx, vy, vz, charge, mass;
};

inline void Push(Setup& setup) {
  const int n = setup.Length(1 << 23);
  const auto make = [](int i) {
    const auto u = [i](int k) { return Uniform(8 * i + k, 1); };
    return Particle{u(0), u(1), u(2), u(3), u(4), u(5), u(6), 1 + u(7)};
  };
  pb::Stream<Particle> in = Generate<Particle>(setup, pb::Shape{n}, make), out(pb::Shape{n});
  const float dt = 0.01f;
  const auto kernel = [dt] KERNEL(pb::InputStream<Particle> in, pb::OutputStream<Particle> out) {
    Particle p = in.Current();
    const float k = dt * p.charge / p.mass, vx = p.vx;
    p.vx += k * (p.vy - p.x);
    p.vy -= k * (vx + p.y);
    p.vz -= k * p.z;
    p.x += dt * p.vx;
    p.y += dt * p.vy;
    p.z += dt * p.vz;
    out.Write(p);
  };
  setup.Time<float>({64.0 * n}, [&] { Run(kernel, in, out); }, out);
}

inline void LennardJones(Setup& setup) {
  constexpr int kMost = 80;
  const int side = setup.Length(80, 3), n = side * side * side;
  const std::span places = setup.Input<Vec3>(n, [side](int i) {
    const int x = i % side, y = i / side % side, z = i / side / side;
    return Vec3{x + 0.2f * Uniform(i, 1), y + 0.2f * Uniform(i, 2), z + 0.2f * Uniform(i, 3)};
  });
  // The close ones among the 5 x 5 x 5 sites around each atom, then -1.
  const std::span lists = setup.Input<std::array<int, kMost>>(n, [&](int i) {
    std::array<int, kMost> list;
    list.fill(-1);
    for (int site = 0, found = 0; site < 125 && found < kMost; ++site) {
      const int j = i + ((site / 25 - 2) * side + site / 5 % 5 - 2) * side + site % 5 - 2;
      if (j < 0 || j >= n || j == i) continue;
      const float dx = places[i].x - places[j].x, dy = places[i].y - places[j].y,
                  dz = places[i].z - places[j].z;
      if (dx * dx + dy * dy + dz * dz < 5.5f) list[found++] = j;
    }
    return list;
  });
  const std::span counts =
      setup.Input<int>(n, [&](int i) { return kMost - std::ranges::count(lists[i], -1); });
  const double pairs = std::accumulate(counts.begin(), counts.end(), 0.0);
  pb::Stream<Vec3> atoms(places, pb::Shape{n}), forces(pb::Shape{n});
  pb::Stream<int> neighbours(std::span(lists[0].data(), kMost * n), {n, kMost}), count(counts, pb::Shape{n});
  const auto kernel = [] KERNEL(pb::GatherStream<Vec3> atoms, pb::GatherStream<int> neighbours,
                                pb::InputStream<int> count, pb::OutputStream<Vec3> force) {
    const Vec3 own = atoms[force.X()];
    Vec3 sum{0, 0, 0};
    for (int k = 0; k < count.Current(); ++k) {
      const Vec3 other = atoms[neighbours(force.X(), k)];
      const float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z,
                  r2 = dx * dx + dy * dy + dz * dz;
      if (r2 >= 4.84f) continue;
      const float inverse = 1 / r2, sixth = inverse * inverse * inverse,
                  f = 24 * inverse * sixth * (2 * sixth - 1);
      sum = {sum.x + f * dx, sum.y + f * dy, sum.z + f * dz};
    }
    force.Write(sum);
  };
  setup.Time<float>(
      {4 * pairs + 28.0 * n, 22 * pairs}, [&] { Run(kernel, atoms, neighbours, count, forces); }, forces,
      2e-3);
}

struct Sample {
  float x, y;
};

inline pb::Stream<Sample> Samples(Setup& setup, int n) {
  return Generate<Sample>(setup, pb::Shape{n},
                          [](int i) { return Sample{Uniform(2 * i, 1), Uniform(2 * i + 1, 1)}; });
}

template <class T>
void WeightedHistogram(Setup& setup) {
  const int n = setup.Length(1 << 25);
  pb::Stream<Sample> samples = Samples(setup, n);
  pb::Stream<T> bins(pb::Shape{1000});
  const auto kernel = [] KERNEL(pb::InputStream<Sample> sample, pb::ScatterStream<T> bins) {
    bins.AtomicAdd(Min(static_cast<int>(sample.Current().x * 1000), 999), sample.Current().y);
  };
  setup.Time<T>({8.0 * n}, [&] { bins.Fill(0), RunAtomics(kernel, bins, samples); }, bins, 1e-3);
}

inline void Deposit(Setup& setup) {
  const int n = setup.Length(1 << 23);
  pb::Stream<Sample> particles = Samples(setup, n);
  pb::Stream<float> grid(pb::Shape{513, 513});
  const auto kernel = [] KERNEL(pb::InputStream<Sample> particle, pb::ScatterStream<float> grid) {
    const float u = particle.Current().x * 512, v = particle.Current().y * 512;
    const int x = static_cast<int>(u), y = static_cast<int>(v), slot = y * grid.Width() + x;
    grid.AtomicAdd(slot, (1 - (u - x)) * (1 - (v - y)));
    grid.AtomicAdd(slot + 1, (u - x) * (1 - (v - y)));
    grid.AtomicAdd(slot + grid.Width(), (1 - (u - x)) * (v - y));
    grid.AtomicAdd(slot + grid.Width() + 1, (u - x) * (v - y));
  };
  setup.Time<float>({8.0 * n}, [&] { grid.Fill(0), RunAtomics(kernel, grid, particles); }, grid);
}

}  // namespace everyday
