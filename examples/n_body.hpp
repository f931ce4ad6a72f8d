// Gravity between all pairs of bodies. A group loads a tile of them once, and all its items use it.
#pragma once

#include <cmath>
#include <cstdint>
#include <pbricks/pbricks.hpp>

namespace n_body {

namespace pb = pbricks;

struct alignas(16) Body {
  float x, y, z, mass;
};

struct Vector {
  float x, y, z;
};

inline constexpr int kTile = 256;
/// Added to each squared distance. It tames close encounters, and a body's pull on itself is zero.
inline constexpr float kSoftening = 0.002f;

inline constexpr auto kAccelerate = [](pb::GroupItem item, pb::GroupArray<Body> tile, float dt,
                                       pb::GatherStream<Body> bodies, pb::ScatterStream<Vector> velocities) {
  // Items past the last body still load tiles and reach the barriers. What has no mass pulls nothing.
  const auto load = [&](std::int64_t index) { return index < bodies.Size() ? bodies[index] : Body{}; };
  const Body self = load(item.Index());
  Vector pull{};
  for (std::int64_t first = 0; first < bodies.Size(); first += kTile) {
    tile[item.LocalIndex()] = load(first + item.LocalIndex());
    item.Barrier();
    for (int k = 0; k < kTile; ++k) {
      const Body other = tile[k];
      const float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
      const float inverse = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + kSoftening);
      const float strength = other.mass * inverse * inverse * inverse;
      pull = {pull.x + strength * dx, pull.y + strength * dy, pull.z + strength * dz};
    }
    item.Barrier();
  }
  if (item.Index() >= bodies.Size()) return;
  Vector& velocity = velocities[item.Index()];
  velocity = {velocity.x + dt * pull.x, velocity.y + dt * pull.y, velocity.z + dt * pull.z};
};

inline constexpr auto kMove = [](float dt, pb::InputStream<Vector> velocity, pb::OutputStream<Body> body) {
  const Body now = body.Current();
  const auto [x, y, z] = velocity.Current();
  body.Write({now.x + dt * x, now.y + dt * y, now.z + dt * z, now.mass});
};

inline void Advance(pb::Stream<Body>& bodies, pb::Stream<Vector>& velocities, float dt, int steps,
                    const pb::Options& options = {}) {
  const pb::Groups groups{pb::Shape{(bodies.Size() + kTile - 1) / kTile}, pb::Shape{kTile}};
  for (int step = 0; step < steps; ++step) {
    pb::GpuBrick(kAccelerate, options).Launch(groups, pb::Shape{kTile}, dt, bodies, velocities);
    pb::GpuBrick(kMove, options).Launch(dt, velocities, bodies);
  }
}

}  // namespace n_body
