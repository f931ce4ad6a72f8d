// What a case is written against. Each back end defines the namespace `pb`, the mark KERNEL, and:
//
//   Run(kernel, arguments...)                  launches and waits
//   Queue(kernel, arguments...)                launches, and need not wait
//   RunAtomics(kernel, table, arguments...)    a Run whose last parameter, `table`, takes atomic sums
//   RunPipe(first, second, in, between, out)   two stages, which may use `between`
#pragma once

#ifdef __CUDACC__
#include "benchmarks/everyday/backends/cuda.hpp"
#elif defined(_OPENMP)
#include "benchmarks/everyday/backends/openmp.hpp"
#else
#include "benchmarks/everyday/backends/pbricks.hpp"
#endif
#include "benchmarks/everyday/setup.hpp"

namespace everyday {

using Byte = std::uint8_t;
using Word = std::uint32_t;

struct Vec3 {
  float x, y, z;
};

template <class T>
KERNEL inline T Min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
KERNEL inline T Max(T a, T b) {
  return a < b ? b : a;
}

/// A number in [0, 1), by MurmurHash3's finaliser. peers/libraries.py computes the same.
inline float Uniform(Word index, Word seed) {
  Word bits = index + seed * 0x9E3779B9U;
  bits = (bits ^ bits >> 16) * 0x85EBCA6BU;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35U;
  return 0x1p-24f * static_cast<int>((bits ^ bits >> 16) >> 8);
}

template <class T, class Make>
pb::Stream<T> Generate(Setup& setup, const pb::Shape& shape, const Make& make) {
  return {setup.Input<T>(shape.Size(), make), shape};
}

template <class T = float>
pb::Stream<T> Random(Setup& setup, const pb::Shape& shape, int seed,
                     float low = std::is_integral_v<T> ? 0 : -1, float high = std::is_integral_v<T> ? 8 : 1) {
  return Generate<T>(setup, shape,
                     [=](int i) { return static_cast<T>(low + (high - low) * Uniform(i, seed)); });
}

inline pb::Shape Plane(Setup& setup, int height, int width) {
  return {setup.Height(height), setup.Width(width)};
}

}  // namespace everyday
