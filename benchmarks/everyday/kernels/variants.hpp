// Harmless rewrites of other cases' kernels, and other types for them. None should change the speed much.
#pragma once

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

using Floats = pb::GatherStream<float>;

struct RowTimesVectorByWhile {
  KERNEL void operator()(Floats a, Floats v, pb::OutputStream<float> out) const {
    float sum = 0;
    int k = 0;
    while (k != a.Width()) {
      sum += a(out.X(), k) * v[k];
      ++k;
    }
    out.Write(sum);
  }
};

struct RowTimesVectorByPointers {
  KERNEL static float Dot(const float* a, const float* b, std::size_t length) {
    float sum = 0;
    for (std::size_t k = 0; k < length; ++k) sum += a[k] * b[k];
    return sum;
  }
  KERNEL void operator()(Floats a, Floats v, pb::OutputStream<float> out) const {
    out.Write(Dot(&a(out.X(), 0), &v[0], a.Width()));
  }
};

struct ProductByFlatIndices {
  KERNEL void operator()(Floats a, Floats b, pb::OutputStream<float> c) const {
    const int inner = a.Width(), n = b.Width();
    float sum = 0;
    for (int k = 0; k < inner; ++k) sum += b[k * n + c.X()] * a[c.Y() * inner + k];
    c.Write(sum);
  }
};

struct ConvolveWithSwappedLoops {
  KERNEL void operator()(pb::InputStream<float> in, Floats weights, pb::OutputStream<float> out) const {
    float sum = 0;
    for (int dx = -3; dx <= 3; ++dx) {
      for (int dy = -3; dy <= 3; ++dy) sum += weights(dy + 3, dx + 3) * in.Neighbor(dy, dx);
    }
    out.Write(sum);
  }
};

struct ConvolveInOneLoop {
  KERNEL void operator()(pb::InputStream<float> in, Floats weights, pb::OutputStream<float> out) const {
    float sum = 0;
    for (int tap = 0; tap < 49; ++tap) sum += weights[tap] * in.Neighbor(tap / 7 - 3, tap % 7 - 3);
    out.Write(sum);
  }
};

template <class T>
struct RelaxAnyType {
  KERNEL void operator()(pb::InputStream<T> in, pb::OutputStream<T> out) const {
    out.Write(
        (4 * in.Current() + in.Neighbor(-1, 0) + in.Neighbor(1, 0) + in.Neighbor(0, -1) + in.Neighbor(0, 1)) /
        8);
  }
};

struct RelaxWithOwnClamps {
  KERNEL void operator()(Floats in, pb::OutputStream<float> out) const {
    const int x = out.X(), y = out.Y();
    out.Write(0.2f * (in(y, x) + in(Max(y - 1, 0), x) + in(Min<int>(y + 1, in.Height() - 1), x) +
                      in(y, Max(x - 1, 0)) + in(y, Min<int>(x + 1, in.Width() - 1))));
  }
};

struct SparseRowWithContinue {
  KERNEL void operator()(pb::GatherStream<int> starts, pb::GatherStream<int> columns, Floats values, Floats v,
                         pb::OutputStream<float> out) const {
    float sum = 0;
    for (int k = starts[out.X()], end = starts[out.X() + 1]; k < end;) {
      const int entry = k++;
      if (columns[entry] < 0) continue;
      if (values[entry] == 0) continue;
      sum += values[entry] * v[columns[entry]];
    }
    out.Write(sum);
  }
};

}  // namespace everyday
