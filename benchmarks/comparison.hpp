// How a peer's result is compared with ours.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>

namespace benchmark {

struct Tolerance {
  double error = 0;     ///< Relative for values above one, else absolute.
  double outliers = 0;  ///< The share of elements that may be further off.
};

using Comparison = double (*)(std::span<const std::byte>, std::span<const std::byte>, double error);

/// The share of elements that differ by more than `error`. A NaN differs from everything.
template <class Scalar>
double Mismatches(std::span<const std::byte> ours, std::span<const std::byte> theirs, double error) {
  const auto* a = reinterpret_cast<const Scalar*>(ours.data());
  const auto* b = reinterpret_cast<const Scalar*>(theirs.data());
  const std::size_t count = ours.size() / sizeof(Scalar);
  std::size_t close = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (a[i] == b[i]) {
      ++close;
    } else {
      const double x = a[i], y = b[i];
      close += std::abs(x - y) <= error * std::fmax(1, std::abs(x));
    }
  }
  return static_cast<double>(count - close) / count;
}

}  // namespace benchmark
