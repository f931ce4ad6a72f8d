// <cmath> in kernels, on the provider under test.
#include "tests/math/bounds.hpp"
#include "tests/support/provider.hpp"
#include "tests/support/tiny_doubles.hpp"

namespace pbricks::test {
namespace {

Library CurrentLibrary() {
  const std::string provider = CurrentProvider();
  if (provider.starts_with("cpu")) return Library::kCpu;
  return provider.starts_with("opencl") || provider.starts_with("level-zero") ? Library::kSpirv
                                                                              : Library::kGpu;
}

/// A row of results for each function. It is one kernel, because some drivers compile slowly.
template <class T>
std::vector<T> EvaluateAll(const std::vector<Sample<T>>& samples, Math math) {
  const auto kernel = [](GatherStream<Sample<T>> operands, OutputStream<T> out) {
    const Sample<T> sample = operands[out.X()];
    out.Write(Evaluate(static_cast<MathFunction>(out.Y()), sample.x, sample.y));
  };
  Stream<T> results(Shape{ir::kMathFunctions.size(), samples.size()});
  Strict(kernel, {.math = math}).GetResults(samples, results);
  return results.ToVector();
}

template <class T>
const T* Row(const std::vector<T>& results, MathFunction function) {
  return &results[results.size() / ir::kMathFunctions.size() * static_cast<std::size_t>(function)];
}

template <class T>
void CheckBounds(Math math) {
  auto samples = Samples<T>();
  if (CurrentLibrary() == Library::kSpirv) {
    // OpenCL gives lgamma no bound, and PoCL's overflows here.
    std::erase_if(samples, [](Sample<T> sample) { return sample.x > T(4e36) && sample.x < T(4.1e36); });
  }
  const std::vector<T> results = EvaluateAll(samples, math);
  for (const MathFunction function : AllFunctions()) {
    std::vector<Sample<T>> promised;
    std::vector<T> row;
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const auto [x, y] = samples[index];
      if (MayBeFlushed(x) || MayBeFlushed(y) || MayBeFlushed(Evaluate(function, x, y))) continue;
      promised.push_back({x, y});
      row.push_back(Row(results, function)[index]);
    }
    CheckBound(CurrentLibrary(), function, promised, row.data());
  }
}

}  // namespace

TEMPLATE_TEST_CASE("Every function keeps its bound over the whole range", "[table]", float, double) {
  CheckBounds<TestType>(Math::kExact);
}

TEST_CASE("Math::kFused keeps the same bounds") { CheckBounds<float>(Math::kFused); }

TEST_CASE("Math::kFast stays close on moderate operands") {
  std::vector<Sample<float>> samples;
  for (int step = -400; step <= 400; ++step) {
    const auto x = static_cast<float>(step) / 101;
    samples.push_back({x, static_cast<float>(step % 17) / 2});
  }
  const std::vector<float> results = EvaluateAll(samples, Math::kFast);
  for (const MathFunction function : AllFunctions()) {
    double worst = 0;
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const double exact = Evaluate<double>(function, samples[index].x, samples[index].y);
      if (!std::isfinite(exact)) continue;
      const double error = std::abs(Row(results, function)[index] - exact) / std::max(1.0, std::abs(exact));
      if (std::isnan(error) || error > worst) worst = error;
    }
    CAPTURE(ir::Info(function).name);
    CHECK(worst <= 1e-5);
  }
}

TEMPLATE_TEST_CASE("Small whole results come out exactly", "", float, double) {
  if (CurrentLibrary() == Library::kSpirv) {
    WARN("skipped: OpenCL's bounds do not promise these");
    return;
  }
  using T = TestType;
  const auto results = Map(Iota<T>(11), [](T n) {
    const T ten = std::pow(T(10), n);
    return std::array{std::exp2(n),      std::pow(T(2), n),    std::log2(std::exp2(n)),
                      std::pow(n, T(3)), std::cbrt(n * n * n), ten,
                      std::log10(ten),   std::tgamma(n + 1),   std::exp(n * 0),
                      std::cos(n * 0),   std::erfc(n * 0),     std::log(1 + n * 0)};
  });
  T two = 1;
  T ten = 1;
  T factorial = 1;
  for (int index = 0; index < 11; ++index) {
    const auto n = static_cast<T>(index);
    const std::array<T, 12> expected{two, two, n, n * n * n, n, ten, n, factorial, 1, 1, 1, 0};
    for (std::size_t column = 0; column < expected.size(); ++column) {
      CAPTURE(n, column);
      CHECK(results[index][column] == expected[column]);
    }
    two *= 2;
    ten *= 10;
    factorial *= n + 1;
  }
}

}  // namespace pbricks::test
