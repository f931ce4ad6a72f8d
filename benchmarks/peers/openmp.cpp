// Plain loops under OpenMP. Stencils treat the first and last column apart, so that the rest vectorises.
#include "benchmarks/peers/peers.hpp"

void peer::Copy(int n, const float* in, float* out) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) out[i] = in[i];
}

void peer::Triad(int n, float scale, const float* b, const float* c, float* a) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) a[i] = b[i] + scale * c[i];
}

void peer::Dot(int n, const float* a, const float* b, float* host_result) {
  float total = 0;
#pragma omp parallel for simd reduction(+ : total)
  for (int i = 0; i < n; ++i) total += a[i] * b[i];
  *host_result = total;
}

void peer::Mandelbrot(int side, int limit, int* out) {
#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < side; ++y) {
#pragma omp simd
    for (int x = 0; x < side; ++x) out[y * side + x] = EscapeTime(y, x, 3.0f / side, limit);
  }
}

void peer::BlackScholes(int n, const float* spot, const float* strike, const float* years, float* call,
                        float* put) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) {
    const Prices prices = PriceOption(spot[i], strike[i], years[i]);
    call[i] = prices.call;
    put[i] = prices.put;
  }
}

void peer::NBody(int n, const Body* bodies, Vector* out) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    float x = 0, y = 0, z = 0;
#pragma omp simd reduction(+ : x, y, z)
    for (int j = 0; j < n; ++j) {
      const Vector pull = Pull(bodies[i], bodies[j]);
      x += pull.x, y += pull.y, z += pull.z;
    }
    out[i] = {x, y, z};
  }
}

void peer::Sobel(int side, const std::uint8_t* in, std::uint8_t* out) {
#pragma omp parallel for
  for (int y = 0; y < side; ++y) {
    const std::uint8_t* rows[] = {in + Step(y, -1, side) * side, in + y * side, in + Step(y, 1, side) * side};
    std::uint8_t* result = out + y * side;
    const int last = side - 1;
#pragma omp simd
    for (int x = 1; x < last; ++x)
      result[x] = EdgeStrength([&](int dy, int dx) { return rows[dy + 1][x + dx]; });
    for (int x = 0; x <= last; x += last) {
      result[x] = EdgeStrength([&](int dy, int dx) { return rows[dy + 1][Step(x, dx, side)]; });
    }
  }
}

void peer::Stencil(int side, const float* in, float* out) {
#pragma omp parallel for collapse(2)
  for (int z = 0; z < side; ++z) {
    for (int y = 0; y < side; ++y) {
      const int size = side, last = side - 1;
      const auto row = [=](int dz, int dy) {
        return in + (Step(z, dz, size) * size + Step(y, dy, size)) * size;
      };
      float* result = out + (z * size + y) * size;
#pragma omp simd
      for (int x = 1; x < last; ++x)
        result[x] = Diffuse([&](int dz, int dy, int dx) { return row(dz, dy)[x + dx]; });
      for (int x = 0; x <= last; x += last) {
        result[x] = Diffuse([&](int dz, int dy, int dx) { return row(dz, dy)[Step(x, dx, size)]; });
      }
    }
  }
}

void peer::Product(int side, const float* a, const float* b, float* c) {
#pragma omp parallel for
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      float total = 0;
      for (int k = 0; k < side; ++k) total += a[y * side + k] * b[k * side + x];
      c[y * side + x] = total;
    }
  }
}

void peer::SparseProduct(int rows, const int* starts, const int* columns, const float* values, const float* x,
                         float* y) {
#pragma omp parallel for
  for (int row = 0; row < rows; ++row) {
    float total = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) total += values[k] * x[columns[k]];
    y[row] = total;
  }
}

void peer::Doubling(int times, int n, const float* in, float* out) {
  while (times-- > 0) {
#pragma omp parallel for simd
    for (int i = 0; i < n; ++i) out[i] = 2 * in[i];
  }
}
