// Filters and other work on pictures.
#pragma once

#include <vector>

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

template <class T>
struct Convolve {
  KERNEL void operator()(pb::InputStream<T> in, pb::GatherStream<T> weights, pb::OutputStream<T> out) const {
    T sum = 0;
    for (int dy = -3; dy <= 3; ++dy) {
      for (int dx = -3; dx <= 3; ++dx) sum += weights(dy + 3, dx + 3) * in.Neighbor(dy, dx);
    }
    out.Write(sum);
  }
};

template <class T, class Kernel = Convolve<T>>
void Convolution(Setup& setup) {
  const pb::Shape shape = Plane(setup, 4320, 7680);
  pb::Stream<T> in = Random<T>(setup, shape, 1), weights = Random<T>(setup, {7, 7}, 2), out(shape);
  setup.Time<T>(
      {2.0 * sizeof(T) * shape.Size(), 98.0 * shape.Size()}, [&] { Run(Kernel{}, in, weights, out); }, out);
}

inline void ConvolutionLayer(Setup& setup) {
  const int m = setup.Height(256), n = setup.Width(256);
  pb::Stream<float> in = Random(setup, pb::Shape{64, m + 2, n + 2}, 1),
                    weights = Random(setup, pb::Shape{64, 64, 9}, 2), out(pb::Shape{64, m, n});
  const auto kernel = [] KERNEL(pb::GatherStream<float> in, pb::GatherStream<float> weights,
                                pb::OutputStream<float> out) {
    float sum = 0;
    for (int channel = 0; channel < in.Depth(); ++channel) {
      for (int dy = 0; dy < 3; ++dy) {
        for (int dx = 0; dx < 3; ++dx)
          sum += weights(out.Z(), channel, 3 * dy + dx) * in(channel, out.Y() + dy, out.X() + dx);
      }
    }
    out.Write(Max(sum, 0.0f));
  };
  setup.Time<float>({512.0 * m * n, 18.0 * 64 * 64 * m * n}, [&] { Run(kernel, in, weights, out); }, out);
}

template <int kDy, int kDx>
struct Blur {
  KERNEL void operator()(pb::InputStream<float> in, pb::OutputStream<float> out) const {
    const float weights[9] = {1, 8, 28, 56, 70, 56, 28, 8, 1};
    float sum = 0;
    for (int d = -4; d <= 4; ++d) sum += weights[d + 4] * in.Neighbor(kDy * d, kDx * d);
    out.Write(sum / 256);
  }
};

inline void SeparableBlur(Setup& setup) {
  const pb::Shape shape = Plane(setup, 4320, 7680);
  pb::Stream<float> in = Random(setup, shape, 1), between(shape), out(shape);
  setup.Time<float>(
      {8.0 * shape.Size(), 36.0 * shape.Size()},
      [&] { RunPipe(Blur<0, 1>{}, Blur<1, 0>{}, in, between, out); }, out);
}

KERNEL inline Byte Middle(Byte a, Byte b, Byte c) { return Max(Min(a, b), Min(Max(a, b), c)); }

inline void Median(Setup& setup) {
  const pb::Shape shape = Plane(setup, 8640, 15360);
  pb::Stream<Byte> in = Random<Byte>(setup, shape, 1, 0, 256), out(shape);
  const auto kernel = [] KERNEL(pb::InputStream<Byte> in, pb::OutputStream<Byte> out) {
    Byte low[3], middle[3], high[3];
    for (int i = 0; i < 3; ++i) {
      const Byte a = in.Neighbor(-1, i - 1), b = in.Neighbor(0, i - 1), c = in.Neighbor(1, i - 1);
      low[i] = Min(a, Min(b, c));
      middle[i] = Middle(a, b, c);
      high[i] = Max(a, Max(b, c));
    }
    out.Write(Middle(Max(low[0], Max(low[1], low[2])), Middle(middle[0], middle[1], middle[2]),
                     Min(high[0], Min(high[1], high[2]))));
  };
  setup.Time<Byte>({2.0 * shape.Size()}, [&] { Run(kernel, in, out); }, out, 0);
}

struct Rgb {
  Byte r, g, b;
};

inline void Grey(Setup& setup) {
  const pb::Shape shape = Plane(setup, 8640, 7680);
  const auto make = [](int i) {
    return Rgb{Byte(256 * Uniform(3 * i, 1)), Byte(256 * Uniform(3 * i + 1, 1)),
               Byte(256 * Uniform(3 * i + 2, 1))};
  };
  pb::Stream<Rgb> in = Generate<Rgb>(setup, shape, make);
  pb::Stream<Byte> out(shape);
  const auto kernel = [] KERNEL(pb::InputStream<Rgb> in, pb::OutputStream<Byte> out) {
    const Rgb pixel = in.Current();
    out.Write((77 * pixel.r + 150 * pixel.g + 29 * pixel.b + 128) >> 8);
  };
  setup.Time<Byte>({4.0 * shape.Size()}, [&] { Run(kernel, in, out); }, out, 0);
}

inline void Warp(Setup& setup) {
  const pb::Shape shape = Plane(setup, 4320, 7680);
  pb::Stream<float> in = Random(setup, shape, 1), out(shape);
  const float c = 0.875f, s = 0.125f;
  const auto kernel = [c, s] KERNEL(pb::GatherStream<float> in, pb::OutputStream<float> out) {
    const float u = Min(Max(c * out.X() + s * out.Y(), 0.0f), in.Width() - 2.0f);
    // NOLINTNEXTLINE(bugprone-integer-division): the picture moves by whole pixels
    const float v = Min(Max(c * out.Y() - s * out.X() + in.Height() / 8, 0.0f), in.Height() - 2.0f);
    const int x = static_cast<int>(u), y = static_cast<int>(v);
    const float top = in(y, x) + (u - x) * (in(y, x + 1) - in(y, x));
    const float bottom = in(y + 1, x) + (u - x) * (in(y + 1, x + 1) - in(y + 1, x));
    out.Write(top + (v - y) * (bottom - top));
  };
  setup.Time<float>({7.0 * shape.Size()}, [&] { Run(kernel, in, out); }, out, 5e-3);
}

/// The picture's shape changes at every launch.
inline void VaryingImages(Setup& setup) {
  std::vector<pb::Stream<Byte>> in, out;
  double pixels = 0;
  for (int i = 0; i < 24; ++i) {
    const pb::Shape shape{setup.Length(1500, 2) + 37 * i, setup.Length(3000, 2) - 13 * i % 50};
    in.push_back(Random<Byte>(setup, shape, i, 0, 256));
    out.emplace_back(shape);
    pixels += shape.Size();
  }
  const auto kernel = [] KERNEL(pb::InputStream<Byte> in, pb::OutputStream<Byte> out) {
    int sum = 0;
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) sum += in.Neighbor(dy, dx);
    }
    out.Write(sum / 9);
  };
  setup.Time<Byte>(
      {2 * pixels},
      [&] {
        for (int i = 0; i < 24; ++i) Run(kernel, in[i], out[i]);
      },
      out.back(), 0);
}

}  // namespace everyday
