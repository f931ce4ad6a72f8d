// Steady flow of air round a wing's section: the Euler equations by first-order finite volumes. The gradient
// of the lift comes from the same kernels, through a tape.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <pbricks/gradients.hpp>
#include <pbricks/meshes.hpp>
#include <vector>

#include "examples/support/triangles.hpp"

namespace airfoil {

namespace pb = pbricks;

/// Far away, the density and the speed of sound are 1.
inline constexpr double kMach = 0.5, kGamma = 1.4;

/// Mass, momentum and energy in a unit of area, or their flux.
struct State {
  double mass, x, y, energy;

  State operator+(const State& b) const { return {mass + b.mass, x + b.x, y + b.y, energy + b.energy}; }
  State operator*(double f) const { return {mass * f, x * f, y * f, energy * f}; }
  double Pressure() const { return (kGamma - 1) * (energy - (x * x + y * y) / (2 * mass)); }
};

/// The unit normal points from the side's first cell to its second, or out of the mesh.
struct Side {
  double x, y, length;
};

/// What leaves a cell in unit time, and the area that the fastest waves sweep, which limits its step.
struct Loss {
  State flux;
  double sweep;

  void operator+=(const Loss& b) { *this = {flux + b.flux, sweep + b.sweep}; }
};

inline State FreeStream(double angle) {
  return {1, kMach * std::cos(angle), kMach * std::sin(angle),
          1 / (kGamma * (kGamma - 1)) + kMach * kMach / 2};
}

/// The HLLC flux from `a` to `b`: two sound waves with a contact between them.
inline Loss Across(const Side& side, const State& a, const State& b) {
  const auto speed = [&](const State& q) { return (q.x * side.x + q.y * side.y) / q.mass; };
  const double ua = speed(a), ub = speed(b), pa = a.Pressure(), pb = b.Pressure();
  const double sound = (std::sqrt(kGamma * pa / a.mass) + std::sqrt(kGamma * pb / b.mass)) / 2;
  const double left = (ua + ub) / 2 - sound, right = (ua + ub) / 2 + sound;
  const double ma = a.mass * (left - ua), mb = b.mass * (right - ub);
  const double contact = (pb - pa + ma * ua - mb * ub) / (ma - mb);

  const bool from_a = contact >= 0;
  const State q = from_a ? a : b;
  const double u = from_a ? ua : ub, p = from_a ? pa : pb, wave = from_a ? left : right;
  const double inner = p + (from_a ? ma : mb) * (contact - u);
  const auto push = [&](double pressure, double at) { return State{0, side.x, side.y, at} * pressure; };
  const State between = (q * (wave - u) + push(inner, contact) + push(-p, u)) * (1 / (wave - contact));
  const bool is_supersonic = from_a ? left > 0 : right < 0;
  const State flux = is_supersonic ? q * u + push(p, u) : between * contact + push(inner, contact);
  return {flux * side.length, std::max(right, -left) * side.length};
}

/// A wall acts as the cell's mirror image.
inline Loss IntoWall(const Side& side, const State& q) {
  const double normal = q.x * side.x + q.y * side.y;
  return Across(side, q, q + State{0, side.x, side.y, 0} * (-2 * normal));
}

using Sides = pb::InputStream<Side>;
using Cells = pb::MappedStream<State>;
using Losses = pb::IncrementStream<Loss>;

inline constexpr auto kBetweenCells = [](Sides side, Cells q, Losses loss) {
  const Loss out = Across(side.Current(), q[0], q[1]);
  loss.Add(0, out);
  loss.Add(1, {out.flux * -1, out.sweep});
};

inline constexpr auto kAtWing = [](Sides side, Cells q, Losses loss) {
  loss.Add(0, IntoWall(side.Current(), q[0]));
};

inline constexpr auto kFarAway = [](double angle, Sides side, Cells q, Losses loss) {
  loss.Add(0, Across(side.Current(), q[0], FreeStream(angle)));
};

/// Only the steady state matters, so each cell takes the longest step that is stable for it.
inline constexpr auto kAdvance = [](pb::InputStream<State> q, pb::InputStream<Loss> loss,
                                    pb::OutputStream<State> next) {
  next.Write(q.Current() + loss.Current().flux * (-1.5 / loss.Current().sweep));
};

/// The force across the free stream, over its dynamic pressure. The chord is 1.
inline constexpr auto kLift = [](double angle, Sides side, Cells q, pb::Reduce<double> lift) {
  const State force = IntoWall(side.Current(), q[0]).flux;
  lift.Sum((force.y * std::cos(angle) - force.x * std::sin(angle)) / (kMach * kMach / 2));
};

/// Rings of four-sided cells round a Joukowski section, out to 15 chords.
class Mesh {
 public:
  explicit Mesh(int around) : around_(around), rings_(around / 3) {
    inner = Link(2, [&](int cell, int i, int ring, auto add) {
      add({ring * around + (i + around - 1) % around, cell}, At(i, ring), At(i, ring + 1));
      if (ring > 0) add({cell, cell - around}, At(i, ring), At(i + 1, ring));
    });
    wing = Link(1, [&](int cell, int i, int ring, auto add) {
      if (ring == 0) add({cell}, At(i, 0), At(i + 1, 0));
    });
    far = Link(1, [&](int cell, int i, int ring, auto add) {
      if (ring == rings_ - 1) add({cell}, At(i + 1, rings_), At(i, rings_));
    });
  }

  int Size() const { return around_ * rings_; }
  /// Corners count from 0 to 3.
  Point Corner(int cell, int corner) const {
    return At(cell % around_ + (corner + 1) / 2 % 2, cell / around_ + corner / 2);
  }

  struct SideSet {
    pb::Map cells;
    pb::Stream<Side> sides;
  };
  SideSet inner, wing, far;

 private:
  /// The image of a polar grid under z + 1 / z. The innermost circle goes through 1, which becomes the sharp
  /// tail.
  Point At(int i, int ring) const {
    const std::complex<double> centre(-0.1, 0.03);
    const double out = static_cast<double>(ring) / rings_;
    const auto z = centre + (1.0 - centre) * std::polar(std::exp(out * (1 + 3 * out)),
                                                        2 * std::numbers::pi * (i % around_) / around_);
    const std::complex<double> at = (z + 1.0 / z) / 4.03;
    return {at.real(), at.imag()};
  }

  /// `visit` adds a cell's sides, each with its cells and its ends. Its normal is to the left of the way
  /// between those.
  template <class Visit>
  SideSet Link(int arity, const Visit& visit) const {
    std::vector<int> cells;
    std::vector<Side> sides;
    for (int cell = 0; cell < Size(); ++cell) {
      visit(cell, cell % around_, cell / around_,
            [&](std::initializer_list<int> named, Point from, Point to) {
              const double length = std::hypot(to.x - from.x, to.y - from.y);
              cells.insert(cells.end(), named);
              sides.push_back({(from.y - to.y) / length, (to.x - from.x) / length, length});
            });
    }
    return {pb::Map(cells, arity, Size()), pb::Stream(sides)};
  }

  int around_, rings_;
};

/// Brings `flow` to its steady state at an angle of attack in radians, and gives the coefficient of lift.
inline pb::Stream<double> Lift(const Mesh& mesh, const pb::Stream<double>& angle, pb::Stream<State>& flow,
                               const pb::Options& options = {}) {
  pb::Stream<Loss> losses(flow.GetShape());
  const auto step = [&](const pb::Stream<State>& q, pb::Stream<State>& next) {
    const auto sweep = [&](auto kernel, const Mesh::SideSet& set, const auto&... constants) {
      pb::GpuBrick(kernel, options)
          .Launch(constants..., set.sides, pb::Via(set.cells, q), pb::Via(set.cells, losses));
    };
    losses.Fill({});
    sweep(kBetweenCells, mesh.inner);
    sweep(kAtWing, mesh.wing);
    sweep(kFarAway, mesh.far, angle);
    pb::GpuBrick(kAdvance, options).Launch(q, losses, next);
  };
  pb::FixedPoint(flow, step, 1e-10, 1'000'000);
  pb::Stream<double> lift(pb::Shape{1});
  pb::GpuBrick(kLift, options).Launch(angle, mesh.wing.sides, pb::Via(mesh.wing.cells, flow), lift);
  return lift;
}

}  // namespace airfoil
