// The kinds of kernel that have schedules of their own on a CPU, at awkward sizes, against the sequential
// brick.
#include <array>
#include <cstring>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

template <class T>
Stream<T> Noise(const Shape& shape) {
  Stream<T> stream(shape);
  std::uint32_t state = shape.Size();
  for (T& value : stream.Edit())
    value = static_cast<T>(static_cast<int>((state = state * 1664525 + 1013904223) >> 25) / 7.0);
  return stream;
}

/// The kernel's last parameter is its result, which starts as `initial`.
template <class Kernel, class T, class... Args>
void RequireSameBits(const Kernel& kernel, const Stream<T>& initial, const Args&... args) {
  Stream<T> actual = initial.Clone(), expected = initial.Clone();
  Strict(kernel).GetResults(args..., actual);
  SeqBrick(kernel, {.check_races = false}).GetResults(args..., expected);
  REQUIRE(std::memcmp(actual.begin(), expected.begin(), sizeof(T) * actual.Size()) == 0);
}

template <class T>
void RequireRowKernel() {
  const auto smooth = [](Item item, GatherStream<T> in, ScatterStream<T> out) {
    const int row = item.X();
    T running = 0;
    for (int k = 0; k < in.Width(); ++k) out(row, k) = running = running / 2 + in(row, k);
    for (int k = in.Width() - 1; k >= 0; --k) out(row, k) += running = running / 4 + in(row, k);
  };
  // The last is large enough to be specialised.
  for (const Shape shape : {Shape{1, 1}, Shape{17, 3}, Shape{33, 16}, Shape{16, 37}, Shape{4099, 23}}) {
    CAPTURE(shape[0], shape[1], sizeof(T));
    RequireSameBits(smooth, Stream<T>(shape), Shape{shape[0]}, Noise<T>(shape));
  }
}

TEST_CASE("Loops along rows keep their bits, in both directions and for any width") {
  RequireRowKernel<float>();
  RequireRowKernel<double>();
  RequireRowKernel<std::uint8_t>();
}

TEST_CASE("Channels keep their bits where a lane takes a whole pixel") {
  const auto interleave = [](GatherStream<std::uint8_t> planes, GatherStream<float> gains,
                             OutputStream<float> out) {
    const int channel = out.X(), left = std::max(out.Y() - 1, 0);
    out.Write(gains[channel] * (planes(channel, out.Z(), out.Y()) - planes(channel, out.Z(), left)));
  };
  for (const auto [height, width, channels] :
       {std::array{1, 1, 3}, {211, 301, 3}, {97, 129, 9}, {1, 40'001, 4}}) {
    CAPTURE(height, width, channels);
    RequireSameBits(interleave, Stream<float>(Shape{height, width, channels}),
                    Noise<std::uint8_t>({channels, height, width}), Noise<float>(Shape{channels}));
  }
}

TEST_CASE("Products keep their bits when shapes change at every launch") {
  const auto add_product = [](GatherStream<float> a, GatherStream<float> b, OutputStream<float> c) {
    float sum = c.Current();
    for (int k = 0; k < a.Width(); ++k) sum += a(c.Y(), k) * b(c.X(), k);
    c.Write(sum);
  };
  // One row is longer than the copy that generic code makes of it.
  for (const auto [m, n, inner] :
       {std::array{1, 1, 1}, {7, 65, 19}, {13, 63, 0}, {6, 17, 17'000}, {205, 131, 33}}) {
    CAPTURE(m, n, inner);
    RequireSameBits(add_product, Noise<float>({m, n}), Noise<float>({m, inner}), Noise<float>({n, inner}));
  }
}

TEST_CASE("A guard that fails leaves the fault to the element that has it") {
  const auto flat_product = [](int inner, GatherStream<float> a, GatherStream<float> b,
                               OutputStream<float> c) {
    float sum = 0;
    for (int k = 0; k < inner; ++k) sum += a[c.Y() * inner + k] * b[k * c.Width() + c.X()];
    c.Write(sum);
  };
  Stream<float> c(Shape{20, 70});
  for (const auto [short_a, short_b] : {std::pair{1, 0}, {0, 1}, {30, 0}}) {
    const Stream<float> a(Shape{20 * 9 - short_a}), b(Shape{9 * 70 - short_b});
    const auto message = [&](const auto& brick) {
      return std::string(Thrown<KernelError>([&] { brick.GetResults(9, a, b, c); }).what());
    };
    CHECK(message(Strict(flat_product)) == message(SeqBrick(flat_product)));
  }
}

TEST_CASE("The lowest fault is found when the domain is walked in another shape") {
  constexpr int kWidth = 2000, kHeight = 1500;
  const auto by_cell = [](GatherStream<int> in, OutputStream<int> out) {
    const int y = out.X() / kWidth, x = out.X() % kWidth;
    out.Write(in[in[y * kWidth + x]] + x - y);
  };
  const auto by_row = [](Item row, GatherStream<int> in, ScatterStream<int> out) {
    for (int x = 0; x < kWidth; ++x) out[row.X() * kWidth + x] = in[in[row.X() * kWidth + x]];
  };
  Stream<int> in(Shape{kHeight * kWidth}), out(Shape{kHeight * kWidth});
  const auto messages = [&] {
    return std::pair<std::string, std::string>(
        Thrown<KernelError>([&] { Strict(by_cell).GetResults(in, out); }).what(),
        Thrown<KernelError>([&] { Strict(by_row).GetResults(Shape{kHeight}, in, out); }).what());
  };
  for (int y = kHeight - 1; y > 700; --y) in.Edit()[y * kWidth + 9] = -1;
  for (int launch = 0; launch < 4; ++launch) {
    const auto [cell, row] = messages();
    CHECK(cell.find("element 1402009 ") != std::string::npos);
    CHECK(row.find("element 701 ") != std::string::npos);
  }
}

TEST_CASE("Planes that share their loads keep their bits") {
  const auto mix = [](GatherStream<double> in, GatherStream<double> weights, OutputStream<double> out) {
    double sum = 0;
    for (int plane = 0; plane < in.Depth(); ++plane)
      sum += weights(out.Z(), plane) * in(plane, out.Y(), out.X());
    out.Write(sum);
  };
  for (const Shape shape : {Shape{7, 2, 33}, Shape{13, 31, 67}})
    RequireSameBits(mix, Stream<double>(shape), Noise<double>({5, shape[1], shape[2]}),
                    Noise<double>({shape[0], 5}));
}

TEST_CASE("A point that is compared with every centre finds the nearest") {
  const auto nearest = [](GatherStream<float> points, GatherStream<float> centres, OutputStream<int> label) {
    float least = 1e30F;
    for (int centre = 0; centre < centres.Height(); ++centre) {
      float distance = 0;
      for (int k = 0; k < points.Width(); ++k)
        distance += (points(label.X(), k) - centres(centre, k)) * (points(label.X(), k) - centres(centre, k));
      if (distance < least) least = distance, label.Write(centre);
    }
  };
  for (const auto [points, centres, axes] : {std::array{70, 0, 3}, {70, 5, 0}, {129, 7, 21}, {1001, 3, 5}})
    RequireSameBits(nearest, Stream<int>(Shape{points}, -1), Noise<float>({points, axes}),
                    Noise<float>({centres, axes}));
}

TEST_CASE("Components that are updated in place see each other's new values") {
  const auto update = [](Item item, GatherStream<float> rate, ScatterStream<float> q) {
    const int i = item.X();
    if (rate[i] < 3) return;
    q[7 * i + 1] += rate[i] * q[7 * i];
    q[7 * i + 2] += q[7 * i + 1];
    q[7 * i] = q[7 * i + 2] - q[7 * i + 5];
    q[7 * i + 1] = -q[7 * i + 1];
    q[7 * i + 4] = q[7 * i + 3];
  };
  for (const int count : {1, 47, 1024})
    RequireSameBits(update, Noise<float>(Shape{7 * count}), Shape{count}, Noise<float>(Shape{count}));
}

}  // namespace
}  // namespace pbricks::test
