// Kernels that are mostly integer arithmetic.
#pragma once

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

/// Prices an Asian option along one random path an element, with Philox 2x32 as the generator.
inline void MonteCarlo(Setup& setup) {
  const int n = setup.Length(1 << 20);
  pb::Stream<float> payoffs(pb::Shape{n});
  const auto kernel = [] KERNEL(pb::OutputStream<float> payoff) {
    float price = 100, total = 0;
    for (int step = 0; step < 32; ++step) {
      Word a = payoff.X(), b = step, key = 2026;
      for (int round = 0; round < 10; ++round, key += 0x9E3779B9u) {
        const std::uint64_t product = std::uint64_t{0xD256D193u} * a;
        a = static_cast<Word>(product >> 32) ^ key ^ b;
        b = static_cast<Word>(product);
      }
      const float u = ((a >> 8) + 1) / 16777216.0f, v = (b >> 8) / 16777216.0f;
      price *= std::exp(0.001f + 0.03f * std::sqrt(-2 * std::log(u)) * std::cos(6.2831853f * v));
      total += price;
    }
    payoff.Write(Max(total / 32 - 100, 0.0f));
  };
  setup.Time<float>({4.0 * n}, [&] { Run(kernel, payoffs); }, payoffs, 1e-3);
}

struct Block {
  Word w[16];
};
struct Digest {
  Word h[8];
};
struct RoundKeys {
  Word k[64];
};
KERNEL inline Word Rotate(Word x, int n) { return x >> n | x << (32 - n); }

inline void Sha256(Setup& setup) {
  // SHA-256 takes its constants from the square and cube roots of the first primes.
  RoundKeys keys;
  Digest start;
  const auto fraction = [](double x) { return static_cast<Word>((x - std::floor(x)) * 4294967296.0); };
  for (int count = 0, prime = 2; count < 64; ++prime) {
    int divisor = 2;
    while (prime % divisor != 0) ++divisor;
    if (divisor < prime) continue;
    if (count < 8) start.h[count] = fraction(std::sqrt(double(prime)));
    keys.k[count++] = fraction(std::cbrt(double(prime)));
  }
  const int n = setup.Length(1 << 21);
  const auto make = [](int i) {
    Block block;
    for (int k = 0; k < 16; ++k) block.w[k] = static_cast<Word>(Uniform(16 * i + k, 1) * 16777216) * 251;
    return block;
  };
  pb::Stream<Block> blocks = Generate<Block>(setup, pb::Shape{n}, make);
  pb::Stream<Digest> digests(pb::Shape{n});
  const auto kernel = [keys, start] KERNEL(pb::InputStream<Block> block, pb::OutputStream<Digest> digest) {
    Word w[64];
    for (int i = 0; i < 16; ++i) w[i] = block.Current().w[i];
    for (int i = 16; i < 64; ++i) {
      w[i] = w[i - 16] + (Rotate(w[i - 15], 7) ^ Rotate(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
             (Rotate(w[i - 2], 17) ^ Rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
    }
    const Word* s = start.h;
    Word a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6], h = s[7];
    for (int i = 0; i < 64; ++i) {
      const Word first =
          h + (Rotate(e, 6) ^ Rotate(e, 11) ^ Rotate(e, 25)) + ((e & f) ^ (~e & g)) + keys.k[i] + w[i];
      const Word second = (Rotate(a, 2) ^ Rotate(a, 13) ^ Rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    digest.Write(Digest{{s[0] + a, s[1] + b, s[2] + c, s[3] + d, s[4] + e, s[5] + f, s[6] + g, s[7] + h}});
  };
  setup.Time<Word>({96.0 * n}, [&] { Run(kernel, blocks, digests); }, digests, 0);
}

}  // namespace everyday
