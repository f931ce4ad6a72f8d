// The arithmetic that pbricks, OpenMP and CUDA all compile from the same text.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__ inline
#else
#define ANYWHERE inline
#endif

namespace peer {

struct Body {
  float x, y, z, mass;
};

struct Vector {
  float x, y, z;
};

struct Prices {
  float call, put;
};

/// For a pixel of a picture that spans [-2, 1] x [-1.5, 1.5].
ANYWHERE int EscapeTime(int row, int column, float step, int limit) {
  const float real = step * column - 2.0f, imaginary = step * row - 1.5f;
  float x = real, y = imaginary;
  int count = 0;
  while (count < limit && x * x + y * y < 4) {
    const float next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
    ++count;
  }
  return count;
}

/// Abramowitz and Stegun's approximation 26.2.17.
ANYWHERE float NormalCdf(float d) {
  const float t = 1 / (1 + 0.2316419f * std::fabs(d));
  const float series =
      t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
  const float tail = 0.39894228f * std::exp(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

ANYWHERE Prices PriceOption(float spot, float strike, float years) {
  const float rate = 0.02f, volatility = 0.3f;
  const float spread = volatility * std::sqrt(years);
  const float d1 = (std::log(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
  const float discounted = strike * std::exp(-rate * years);
  const float call = spot * NormalCdf(d1) - discounted * NormalCdf(d1 - spread);
  return {call, call - spot + discounted};
}

ANYWHERE Vector Pull(const Body& on, const Body& from) {
  const float dx = from.x - on.x, dy = from.y - on.y, dz = from.z - on.z;
  const float inverse = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
  const float strength = from.mass * inverse * inverse * inverse;
  return {dx * strength, dy * strength, dz * strength};
}

/// `at(dy, dx)` reads a neighbouring pixel.
template <class At>
ANYWHERE std::uint8_t EdgeStrength(At at) {
  const int across = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  const int down = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  const int strength = std::abs(across) + std::abs(down);
  return strength < 255 ? strength : 255;
}

/// `at(dz, dy, dx)` reads a neighbouring cell.
template <class At>
ANYWHERE float Diffuse(At at) {
  return 0.4f * at(0, 0, 0) +
         0.1f * (at(0, 0, -1) + at(0, 0, 1) + at(0, -1, 0) + at(0, 1, 0) + at(-1, 0, 0) + at(1, 0, 0));
}

/// `index + offset`, for an offset of at most one, kept inside [0, size).
ANYWHERE int Step(int index, int offset, int size) {
  return (offset < 0 && index == 0) || (offset > 0 && index == size - 1) ? index : index + offset;
}

}  // namespace peer
