// For tests that run kernels on the provider that PBRICKS_PROVIDER names. Where that provider is
// absent, a program that includes this file says why and exits with 77.
#pragma once

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <pbricks/pbricks.hpp>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/catch.hpp"

namespace pbricks::test {

inline bool SkipIfProviderIsAbsent() noexcept {
  std::string reason;
  if (IsAvailable(CurrentProvider(), &reason)) return true;
  std::printf("skipped: %s\n", reason.c_str());
  std::exit(77);  // NOLINT(concurrency-mt-unsafe): no other thread runs yet
}

inline const bool kProviderIsPresent = SkipIfProviderIsAbsent();

/// A GpuBrick that may not fall back.
template <class Kernel>
auto Strict(Kernel kernel, Options options = {}) {
  options.allow_fallback = false;
  return GpuBrick(std::move(kernel), std::move(options));
}

/// Applies `f` to each value, as a kernel.
template <class T, class F>
auto Map(const std::vector<T>& values, F f, Options options = {}) {
  using Result = decltype(f(values.front()));
  Stream<Result> results(Shape{values.size()});
  Strict([f](InputStream<T> in, OutputStream<Result> out) { out.Write(f(in.Current())); }, std::move(options))
      .GetResults(values, results);
  return results.ToVector();
}

/// Requires that `f` gives the same as a kernel as in a plain call. A NaN matches any NaN.
template <class T, class F>
void RequireMatchesHost(const std::vector<T>& values, F f) {
  using Result = decltype(f(values.front()));
  const std::vector<Result> results = Map(values, f);
  REQUIRE(results.size() == values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    const Result actual = results[index];
    const Result expected = f(values[index]);
    // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself
    if (actual == expected || (!(actual == actual) && !(expected == expected))) continue;
    CAPTURE(index);
    REQUIRE(actual == expected);
  }
}

template <class T = int>
std::vector<T> Iota(std::size_t count, T first = 0) {
  std::vector<T> values(count, first);
  for (std::size_t index = 1; index < count; ++index) values[index] = static_cast<T>(values[index - 1] + 1);
  return values;
}

/// The error that `action` must throw.
template <class E, class Action>
E Thrown(const Action& action) {
  try {
    action();
  } catch (const E& error) {
    return error;
  }
  throw std::logic_error("nothing was thrown");
}

inline bool Contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace pbricks::test
