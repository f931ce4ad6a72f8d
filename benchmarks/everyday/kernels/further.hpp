// Kernels from other fields than the rest, as a check that the speed is general.
#pragma once

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

/// One squaring of a matrix of distances, on the way to all shortest paths.
inline void MinPlus(Setup& setup) {
  const int n = setup.Length(1100, 3);
  pb::Stream<int> lengths = Random<int>(setup, {n, n}, 1, 1, 1000), shorter(pb::Shape{n, n});
  const auto kernel = [] KERNEL(pb::GatherStream<int> d, pb::OutputStream<int> out) {
    int best = d(out.Y(), out.X());
    for (int via = 0; via < d.Width(); ++via) best = Min(best, d(out.Y(), via) + d(via, out.X()));
    out.Write(best);
  };
  setup.Time<int>({8.0 * n * n, 2.0 * n * n * n}, [&] { Run(kernel, lengths, shorter); }, shorter, 0);
}

inline void ArgMax(Setup& setup) {
  const int rows = setup.Height(1000), words = setup.Width(50257);
  pb::Stream<float> logits = Random(setup, {rows, words}, 1);
  pb::Stream<int> chosen(pb::Shape{rows});
  const auto kernel = [] KERNEL(pb::GatherStream<float> logits, pb::OutputStream<int> choice) {
    int best = 0;
    float highest = logits(choice.X(), 0);
    for (int word = 1; word < logits.Width(); ++word) {
      if (logits(choice.X(), word) > highest) highest = logits(choice.X(), best = word);
    }
    choice.Write(best);
  };
  setup.Time<int>({4.0 * rows * words}, [&] { Run(kernel, logits, chosen); }, chosen, 0);
}

inline void MaxPool(Setup& setup) {
  const int planes = setup.Length(2048), side = 56;
  pb::Stream<float> in = Random(setup, {planes, 2 * side + 1, 2 * side + 1}, 1),
                    out(pb::Shape{planes, side, side});
  const auto kernel = [] KERNEL(pb::GatherStream<float> in, pb::OutputStream<float> out) {
    float most = -1e30f;
    for (int dy = 0; dy < 3; ++dy) {
      for (int dx = 0; dx < 3; ++dx) most = Max(most, in(out.Z(), 2 * out.Y() + dy, 2 * out.X() + dx));
    }
    out.Write(most);
  };
  setup.Time<float>({20.0 * planes * side * side}, [&] { Run(kernel, in, out); }, out, 0);
}

inline void Fir(Setup& setup) {
  const int n = setup.Length(12'000'000), taps = 101;
  pb::Stream<float> signal = Random(setup, pb::Shape{n}, 1), weights = Random(setup, pb::Shape{taps}, 2),
                    out(pb::Shape{n});
  const auto kernel = [] KERNEL(pb::GatherStream<float> signal, pb::GatherStream<float> weights,
                                pb::OutputStream<float> out) {
    float sum = 0;
    for (int tap = 0; tap < weights.Width(); ++tap) {
      if (out.X() >= tap) sum += weights[tap] * signal[out.X() - tap];
    }
    out.Write(sum);
  };
  setup.Time<float>({8.0 * n, 2.0 * taps * n}, [&] { Run(kernel, signal, weights, out); }, out);
}

inline void EmbeddingBag(Setup& setup) {
  const int bags = setup.Length(60'000), words = 100'000, width = 96, length = 20;
  pb::Stream<float> table = Random(setup, {words, width}, 1), out(pb::Shape{bags, width});
  pb::Stream<int> members = Random<int>(setup, {bags, length}, 2, 0, words);
  const auto kernel = [] KERNEL(pb::GatherStream<float> table, pb::GatherStream<int> members,
                                pb::OutputStream<float> out) {
    float sum = 0;
    for (int k = 0; k < members.Width(); ++k) sum += table(members(out.Y(), k), out.X());
    out.Write(sum / members.Width());
  };
  setup.Time<float>({4.0 * bags * width * length}, [&] { Run(kernel, table, members, out); }, out);
}

/// A fourth-order step of the wave equation, which leaves the border alone.
inline void Wave(Setup& setup) {
  const pb::Shape shape = Plane(setup, 3000, 5001);
  pb::Stream<double> now = Random<double>(setup, shape, 1), before = Random<double>(setup, shape, 2),
                     next(shape);
  const auto kernel = [] KERNEL(pb::GatherStream<double> u, pb::InputStream<double> before,
                                pb::OutputStream<double> next) {
    const int x = next.X(), y = next.Y();
    if (x < 2 || y < 2 || x >= u.Width() - 2 || y >= u.Height() - 2) return;
    const double near = u(y, x - 1) + u(y, x + 1) + u(y - 1, x) + u(y + 1, x);
    const double far = u(y, x - 2) + u(y, x + 2) + u(y - 2, x) + u(y + 2, x);
    next.Write(2 * u(y, x) - before.Current() + 0.01 * (16 * near - far - 60 * u(y, x)));
  };
  setup.Time<double>({24.0 * shape.Size()}, [&] { Run(kernel, now, before, next); }, next);
}

struct Complex {
  float re, im;
};

/// One pass of many Stockham transforms of 4096 points.
inline void FftPass(Setup& setup) {
  const int signals = setup.Length(4000), half = 2048;
  int span = 64;  // Each pass has another.
  const auto number = [](int i) { return Complex{Uniform(i, 1), Uniform(i, 2)}; };
  pb::Stream<Complex> in = Generate<Complex>(setup, {signals, 2 * half}, number),
                      out(pb::Shape{signals, 2 * half});
  pb::Stream<Complex> turns = Generate<Complex>(setup, pb::Shape{span}, number);
  const auto kernel = [span] KERNEL(pb::Item item, pb::GatherStream<Complex> in,
                                    pb::GatherStream<Complex> turns, pb::ScatterStream<Complex> out) {
    const int i = item.X(), k = i % span, to = 2 * (i - k) + k;
    const Complex a = in(item.Y(), i), b = in(item.Y(), i + item.Width()), w = turns[k];
    const Complex turned{b.re * w.re - b.im * w.im, b.re * w.im + b.im * w.re};
    out(item.Y(), to) = {a.re + turned.re, a.im + turned.im};
    out(item.Y(), to + span) = {a.re - turned.re, a.im - turned.im};
  };
  setup.Time<float>(
      {32.0 * signals * half}, [&] { Run(kernel, pb::Shape{signals, half}, in, turns, out); }, out);
}

struct Rgba {
  Byte channel[4];
};

inline void Blend(Setup& setup) {
  const pb::Shape shape = Plane(setup, 4320, 7680);
  const auto picture = [&](int seed) {
    return Generate<Rgba>(setup, shape, [seed](int i) {
      const Word bits = 0x1p24f * Uniform(i, seed);
      return Rgba{{Byte(bits), Byte(bits >> 8), Byte(bits >> 16), Byte(bits >> 4)}};
    });
  };
  pb::Stream<Rgba> front = picture(1), back = picture(2), out(shape);
  const auto kernel = [] KERNEL(pb::InputStream<Rgba> front, pb::InputStream<Rgba> back,
                                pb::OutputStream<Rgba> out) {
    const int alpha = front.Current().channel[3];
    Rgba mixed{{0, 0, 0, 255}};
    for (int c = 0; c < 3; ++c)
      mixed.channel[c] =
          (alpha * front.Current().channel[c] + (255 - alpha) * back.Current().channel[c]) / 255;
    out.Write(mixed);
  };
  setup.Time<Byte>({12.0 * shape.Size()}, [&] { Run(kernel, front, back, out); }, out, 0);
}

/// One round of PageRank, pushed along the edges.
inline void PushRanks(Setup& setup) {
  const int pages = setup.Length(500'000), links = 24;
  pb::Stream<int> targets = Generate<int>(setup, {pages, links},
                                          [=](int i) { return (pages - 1) * Uniform(i, 1) * Uniform(i, 2); });
  pb::Stream<double> ranks = Random<double>(setup, pb::Shape{pages}, 3, 0, 1), next(pb::Shape{pages});
  const auto kernel = [] KERNEL(pb::InputStream<double> rank, pb::GatherStream<int> targets,
                                pb::ScatterStream<double> next) {
    for (int k = 0; k < targets.Width(); ++k)
      next.AtomicAdd(targets(rank.X(), k), rank.Current() / targets.Width());
  };
  setup.Time<double>(
      {4.0 * pages * links}, [&] { next.Fill(0), RunAtomics(kernel, next, ranks, targets); }, next);
}

/// The checksum of each packet, whose lengths differ.
inline void Crc32(Setup& setup) {
  const int packets = setup.Length(60'000), longest = 1500;
  pb::Stream<Byte> bytes = Random<Byte>(setup, {packets, longest}, 1, 0, 256);
  pb::Stream<int> lengths = Random<int>(setup, pb::Shape{packets}, 2, 500, longest);
  pb::Stream<Word> sums(pb::Shape{packets}), table = Generate<Word>(setup, pb::Shape{256}, [](Word entry) {
                                               for (int bit = 0; bit < 8; ++bit)
                                                 entry = entry >> 1 ^ (entry & 1) * 0xEDB88320U;
                                               return entry;
                                             });
  const auto kernel = [] KERNEL(pb::GatherStream<Byte> bytes, pb::InputStream<int> length,
                                pb::GatherStream<Word> table, pb::OutputStream<Word> sum) {
    Word crc = ~0U;
    for (int i = 0; i < length.Current(); ++i) crc = table[(crc ^ bytes(sum.X(), i)) & 255] ^ crc >> 8;
    sum.Write(~crc);
  };
  setup.Time<Word>({1000.0 * packets}, [&] { Run(kernel, bytes, lengths, table, sums); }, sums, 0);
}

}  // namespace everyday
