// The error bounds that docs/math.md promises.
#pragma once

#include <cstdio>

#include "tests/math/functions.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {

enum class Library : std::uint8_t { kCpu, kGpu, kSpirv };

/// In ULP, under Math::kExact and Math::kFused.
inline double Bound(Library library, MathFunction function) {
  const auto by_library = [&](double cpu, double gpu, double spirv) {
    return std::array{cpu, gpu, spirv}[static_cast<std::size_t>(library)];
  };
  switch (function) {
    case MathFunction::kFmod:
    case MathFunction::kRemainder: return 0;
    case MathFunction::kExp:
    case MathFunction::kExp2: return by_library(1, 4, 3);
    case MathFunction::kPow:
    case MathFunction::kErf: return by_library(2, 2, 16);
    case MathFunction::kErfc: return by_library(5, 5, 16);
    case MathFunction::kLgamma: return by_library(2, 6, 16);
    case MathFunction::kTgamma: return by_library(8, 24, 16);
    default: return by_library(2, 4, 6);
  }
}

/// With PBRICKS_MATH_SAMPLES set, it also prints the error.
template <class T>
void CheckBound(Library library, MathFunction function, const std::vector<Sample<T>>& samples,
                const T* results) {
  const Worst<T> worst = FindWorst(function, samples, results);
  const std::string name(ir::Info(function).name);
  if (std::getenv("PBRICKS_MATH_SAMPLES") != nullptr) {
    std::printf("%-6s %-9s %.2f\n", sizeof(T) == 4 ? "float" : "double", name.c_str(), worst.error);
  }
  INFO(name << std::hexfloat << " of " << worst.sample.x << " (and " << worst.sample.y << ") gave "
            << worst.actual << ", not " << Evaluate(function, worst.sample.x, worst.sample.y));
  CHECK(worst.error <= Bound(library, function));
}

}  // namespace pbricks::test
