// Kernels that meet what compiler options add to a function. None may fall back.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <pbricks/pbricks.hpp>
#include <string_view>

namespace pb = pbricks;

struct Figure {
  virtual float Area() const = 0;
};

struct Square : Figure {
  explicit Square(float side) : side(side) {}
  float Area() const override { return side * side; }
  float side;
};

struct Point : Figure {
  float Area() const override { return 0; }
};

constexpr std::array<std::string_view, 2> kWords = {"even", "odd"};

int Halve(int value) { return value / 2; }
int Negate(int value) { return -value; }

float Compute(int x) {
  std::array<int, 3> three{x, 7, 2};
  std::sort(three.begin(), three.end());
  const int* ends[2];
  ends[x % 2] = &three.front();
  ends[1 - x % 2] = &three.back();
  char word[8] = {};
  std::memcpy(word, kWords[x % 2].data(), kWords[x % 2].size());
  const Square square(std::floor(std::sqrt(static_cast<float>(x)) + 0.5f));
  const Point point;
  const Figure& figure = x % 3 == 0 ? static_cast<const Figure&>(point) : square;
  if (std::isnan(figure.Area())) std::fprintf(stderr, "no area at %d\n", x);
  return std::max(figure.Area(), 0.25f) +
         static_cast<float>((x < 5 ? Halve : Negate)(*ends[0]) + word[x % 3]);
}

int main() {
  std::vector<float> results(12);
  pb::MulticoreBrick([](pb::OutputStream<float> out) { out.Write(Compute(out.X())); },
                     {.allow_fallback = false})
      .GetResults(results);
  for (int x = 0; x < 12; ++x) {
    if (results[x] != Compute(x)) std::printf("element %d is wrong\n", x);
  }
  std::puts("compiled");
}
