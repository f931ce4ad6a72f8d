// Draws the cells of a mesh.
#pragma once

#include <algorithm>

#include "examples/support/image.hpp"

struct Point {
  double x, y;
};

/// Twice the area of a triangle that turns left.
inline double Turn(Point a, Point b, Point c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

/// The corners are in pixels, and may lie outside the picture.
inline void FillTriangle(Image<Rgb>& picture, Point a, Point b, Point c, Rgb colour) {
  if (Turn(a, b, c) < 0) std::swap(b, c);
  const auto within = [](double at, int length) {
    return static_cast<int>(std::clamp<double>(at, 0, length - 1));
  };
  const auto [top, bottom] = std::minmax({a.y, b.y, c.y});
  const auto [left, right] = std::minmax({a.x, b.x, c.x});
  for (int y = within(top, picture.height); y <= within(bottom, picture.height); ++y) {
    for (int x = within(left, picture.width); x <= within(right, picture.width); ++x) {
      const Point at{x + 0.5, y + 0.5};
      if (std::min({Turn(a, b, at), Turn(b, c, at), Turn(c, a, at)}) >= 0)
        picture.pixels[y * picture.width + x] = colour;
    }
  }
}
