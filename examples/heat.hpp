// The heat equation u_t = u_xx + u_yy + u_zz in the unit cube with cold walls, by Douglas's
// alternating-direction implicit method. With r = dt / h^2 and second differences Dx, Dy and Dz:
//   (1 - r/2 Dx) (1 - r/2 Dy) (1 - r/2 Dz) change = r (Dx + Dy + Dz) u
// Each factor is a tridiagonal system along one axis, and any time step is stable.
#pragma once

#include <cmath>
#include <numbers>
#include <pbricks/algorithms.hpp>

namespace heat {

namespace pb = pbricks;

/// The exact solution: two sine waves, each decaying at its own rate. The grid has `side` inner points.
inline double Exact(int z, int y, int x, int side, double time) {
  constexpr double kPi = std::numbers::pi;
  const auto wave = [&](int along_z, int along_y, int along_x) {
    const double step = kPi / (side + 1);
    const int squares = along_z * along_z + along_y * along_y + along_x * along_x;
    return std::sin(along_z * step * (z + 1)) * std::sin(along_y * step * (y + 1)) *
           std::sin(along_x * step * (x + 1)) * std::exp(-kPi * kPi * squares * time);
  };
  return wave(1, 1, 1) + wave(1, 2, 3);
}

inline constexpr auto kStart = [](pb::OutputStream<double> u) {
  u.Write(Exact(u.Z(), u.Y(), u.X(), u.Width(), 0));
};

inline constexpr auto kDiffuse = [](double r, pb::InputStream<double> u, pb::OutputStream<double> change) {
  // Neighbor repeats the edge, where the wall has zero.
  double sum = -6 * u.Current();
  sum += (u.X() > 0 ? u.Neighbor(0, 0, -1) : 0) + (u.X() + 1 < u.Width() ? u.Neighbor(0, 0, 1) : 0);
  sum += (u.Y() > 0 ? u.Neighbor(0, -1, 0) : 0) + (u.Y() + 1 < u.Height() ? u.Neighbor(0, 1, 0) : 0);
  sum += (u.Z() > 0 ? u.Neighbor(-1, 0, 0) : 0) + (u.Z() + 1 < u.Depth() ? u.Neighbor(1, 0, 0) : 0);
  change.Write(r * sum);
};

inline constexpr auto kApply = [](pb::InputStream<double> change, pb::OutputStream<double> u) {
  u.Write(u.Current() + change.Current());
};

inline constexpr auto kLargestError = [](double time, pb::InputStream<double> u, pb::Reduce<double> error) {
  error.Max(std::abs(u.Current() - Exact(u.Z(), u.Y(), u.X(), u.Width(), time)));
};

/// Moves the temperatures on by `time`. They never leave the device.
inline void Advance(pb::Stream<double>& u, int steps, double time, const pb::Options& options = {}) {
  const auto side = static_cast<int>(u.GetShape()[0]);
  const double r = time / steps * (side + 1) * (side + 1);
  const pb::Stream<double> beside(pb::Shape{side}, -r / 2), diagonal(pb::Shape{side}, 1 + r);
  pb::Stream<double> change(u.GetShape());
  for (int step = 0; step < steps; ++step) {
    pb::GpuBrick(kDiffuse, options).Launch(r, u, change);
    for (int axis = 0; axis < 3; ++axis)
      pb::SolveTridiagonal(beside, diagonal, beside, change, axis, options);
    pb::GpuBrick(kApply, options).Launch(change, u);
  }
}

/// The temperatures at `time`.
inline pb::Stream<double> Solve(int side, int steps, double time, const pb::Options& options = {}) {
  pb::Stream<double> u(pb::Shape{side, side, side});
  pb::GpuBrick(kStart, options).GetResults(u);
  Advance(u, steps, time, options);
  return u;
}

}  // namespace heat
