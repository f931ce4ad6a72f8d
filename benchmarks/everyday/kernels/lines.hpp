// One element for each row or column of a matrix.
#pragma once

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

inline void Softmax(Setup& setup) {
  const int rows = setup.Height(32768);
  const pb::Shape shape{rows, setup.Width(1024)};
  pb::Stream<float> in = Random(setup, shape, 1, -4, 4), out(shape);
  const auto kernel = [] KERNEL(pb::Item item, pb::GatherStream<float> in, pb::ScatterStream<float> out) {
    const int row = item.X();
    float top = in(row, 0), sum = 0;
    for (int k = 1; k < in.Width(); ++k) top = Max(top, in(row, k));
    for (int k = 0; k < in.Width(); ++k) sum += std::exp(in(row, k) - top);
    for (int k = 0; k < in.Width(); ++k) out(row, k) = std::exp(in(row, k) - top) / sum;
  };
  setup.Time<float>({8.0 * shape.Size()}, [&] { Run(kernel, pb::Shape{rows}, in, out); }, out, 1e-6);
}

inline void LayerNorm(Setup& setup) {
  const int rows = setup.Height(32768), width = setup.Width(768);
  const pb::Shape shape{rows, width};
  pb::Stream<float> in = Random(setup, shape, 1), gain = Random(setup, pb::Shape{width}, 2), out(shape);
  const auto kernel = [] KERNEL(pb::Item item, pb::GatherStream<float> in, pb::GatherStream<float> gain,
                                pb::ScatterStream<float> out) {
    const int row = item.X(), n = in.Width();
    float mean = 0, variance = 0;
    for (int k = 0; k < n; ++k) mean += in(row, k);
    mean /= n;
    for (int k = 0; k < n; ++k) variance += (in(row, k) - mean) * (in(row, k) - mean);
    const float scale = 1 / std::sqrt(variance / n + 1e-5f);
    for (int k = 0; k < n; ++k) out(row, k) = (in(row, k) - mean) * scale * gain[k];
  };
  setup.Time<float>({8.0 * shape.Size()}, [&] { Run(kernel, pb::Shape{rows}, in, gain, out); }, out);
}

template <class T, class Sum = T>
void ColumnSums(Setup& setup) {
  const int width = setup.Width(1000);
  const pb::Shape shape{setup.Height(50000), width};
  pb::Stream<T> a = Random<T>(setup, shape, 1);
  pb::Stream<Sum> out(pb::Shape{width});
  const auto kernel = [] KERNEL(pb::GatherStream<T> a, pb::OutputStream<Sum> out) {
    Sum sum = 0;
    for (int k = 0; k < a.Height(); ++k) sum += a(k, out.X());
    out.Write(sum);
  };
  setup.Time<Sum>({1.0 * sizeof(T) * shape.Size()}, [&] { Run(kernel, a, out); }, out, 2e-2);
}

inline void KMeans(Setup& setup) {
  const int n = setup.Length(1 << 20);
  pb::Stream<float> points = Random(setup, pb::Shape{n, 32}, 1),
                    centres = Random(setup, pb::Shape{64, 32}, 2);
  pb::Stream<int> labels(pb::Shape{n});
  const auto kernel = [] KERNEL(pb::GatherStream<float> points, pb::GatherStream<float> centres,
                                pb::OutputStream<int> label) {
    float nearest = 1e30f;
    int best = 0;
    for (int centre = 0; centre < centres.Height(); ++centre) {
      float distance = 0;
      for (int k = 0; k < points.Width(); ++k) {
        const float difference = points(label.X(), k) - centres(centre, k);
        distance += difference * difference;
      }
      if (distance < nearest) nearest = distance, best = centre;
    }
    label.Write(best);
  };
  setup.Time<int>({132.0 * n, 4.0 * 64 * 32 * n}, [&] { Run(kernel, points, centres, labels); }, labels);
}

}  // namespace everyday
