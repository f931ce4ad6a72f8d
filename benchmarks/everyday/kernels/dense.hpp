// Dense linear algebra.
#pragma once

#include <vector>

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

/// Peers may fuse other products, or add in another order.
inline constexpr double kLongSum = 2e-3;

template <class T>
struct RowTimesVector {
  KERNEL void operator()(pb::GatherStream<T> a, pb::GatherStream<T> v, pb::OutputStream<T> out) const {
    T sum = 0;
    for (int k = 0; k < a.Width(); ++k) sum += a(out.X(), k) * v[k];
    out.Write(sum);
  }
};

template <class T, class Kernel = RowTimesVector<T>>
void Matvec(Setup& setup) {
  const int m = setup.Height(8192), n = setup.Width(8192);
  pb::Stream<T> a = Random<T>(setup, {m, n}, 1), v = Random<T>(setup, pb::Shape{n}, 2), out(pb::Shape{m});
  setup.Time<T>({1.0 * sizeof(T) * m * n, 2.0 * m * n}, [&] { Run(Kernel{}, a, v, out); }, out, kLongSum);
}

inline void MatvecTransposed(Setup& setup) {
  const int m = setup.Height(8192), n = setup.Width(8192);
  pb::Stream<float> a = Random(setup, {m, n}, 1), v = Random(setup, pb::Shape{m}, 2), out(pb::Shape{n});
  const auto kernel = [] KERNEL(pb::GatherStream<float> a, pb::GatherStream<float> v,
                                pb::OutputStream<float> out) {
    float sum = 0;
    for (int k = 0; k < a.Height(); ++k) sum += a(k, out.X()) * v[k];
    out.Write(sum);
  };
  setup.Time<float>({4.0 * m * n, 2.0 * m * n}, [&] { Run(kernel, a, v, out); }, out, kLongSum);
}

inline void ProductTransposed(Setup& setup) {
  const int m = setup.Height(2000, 3), n = setup.Width(2000, 3), inner = setup.Length(2000, 3);
  pb::Stream<float> a = Random(setup, {m, inner}, 1), b = Random(setup, {n, inner}, 2), c(pb::Shape{m, n});
  const auto kernel = [] KERNEL(pb::GatherStream<float> a, pb::GatherStream<float> b,
                                pb::OutputStream<float> c) {
    float sum = 0;
    for (int k = 0; k < a.Width(); ++k) sum += a(c.Y(), k) * b(c.X(), k);
    c.Write(sum);
  };
  setup.Time<float>(
      {4.0 * (m * n + (m + n) * inner), 2.0 * m * n * inner}, [&] { Run(kernel, a, b, c); }, c, kLongSum);
}

/// Each `kRow` is a kernel of its own, so that one row's shapes do not steer how another's is specialised.
template <class T, int kRow>
struct Product {
  KERNEL void operator()(pb::GatherStream<T> a, pb::GatherStream<T> b, pb::OutputStream<T> c) const {
    T sum = 0;
    for (int k = 0; k < a.Width(); ++k) sum += a(c.Y(), k) * b(k, c.X());
    c.Write(sum);
  }
};

/// Each length is `kSide`, scaled, less `kShort`.
template <class T, int kSide, int kShort, class Kernel = Product<T, kSide - kShort>>
void MatrixProduct(Setup& setup) {
  const int m = setup.Height(kSide, 3) - kShort, n = setup.Width(kSide, 3) - kShort,
            inner = setup.Length(kSide, 3) - kShort;
  pb::Stream<T> a = Random<T>(setup, {m, inner}, 1), b = Random<T>(setup, {inner, n}, 2), c(pb::Shape{m, n});
  setup.Time<T>(
      {1.0 * sizeof(T) * (m * n + (m + n) * inner), 2.0 * m * n * inner}, [&] { Run(Kernel{}, a, b, c); }, c,
      kLongSum);
}

inline void BatchedProducts(Setup& setup) {
  const int count = setup.Length(60000);
  const pb::Shape shape{count, 16, 16};
  pb::Stream<float> a = Random(setup, shape, 1), b = Random(setup, shape, 2), c(shape);
  const auto kernel = [] KERNEL(pb::GatherStream<float> a, pb::GatherStream<float> b,
                                pb::OutputStream<float> c) {
    float sum = 0;
    for (int k = 0; k < a.Width(); ++k) sum += a(c.Z(), c.Y(), k) * b(c.Z(), k, c.X());
    c.Write(sum);
  };
  setup.Time<float>({3072.0 * count, 8192.0 * count}, [&] { Run(kernel, a, b, c); }, c);
}

/// The batch's length changes at every launch.
inline void VaryingProducts(Setup& setup) {
  const int n = setup.Length(1024, 3);
  pb::Stream<float> weights = Random(setup, pb::Shape{n, n}, 99);
  std::vector<pb::Stream<float>> in, out;
  double rows = 0;
  for (int i = 0; i < 12; ++i) {
    const int batch = n + 52 * i;
    in.push_back(Random(setup, pb::Shape{batch, n}, i));
    out.emplace_back(pb::Shape{batch, n});
    rows += batch;
  }
  setup.Time<float>(
      {8 * rows * n, 2 * rows * n * n},
      [&] {
        for (int i = 0; i < 12; ++i) Run(Product<float, 1>{}, in[i], weights, out[i]);
      },
      out.back(), kLongSum);
}

}  // namespace everyday
