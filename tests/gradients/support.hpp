#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <pbricks/gradients.hpp>
#include <random>

#include "tests/support/provider.hpp"

namespace pbricks::test {

using Field = Stream<double>;
using In = InputStream<double>;
using Out = OutputStream<double>;
using Table = GatherStream<double>;
using Bins = ScatterStream<double>;
using Total = Reduce<double>;

/// From a stream, which it may change, to any stream that depends on it.
using Program = std::function<Field(Field&)>;

inline Field Noise(const Shape& shape, unsigned seed = 1, double low = -1, double high = 1) {
  std::mt19937 random(seed);
  Field field(shape);
  for (double& value : field.Edit()) value = low + (high - low) * std::ldexp(random(), -32);
  return field;
}

inline Field Scalar(double value) { return {Shape{1}, value}; }

inline double Dot(const Field& left, const Field& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

/// A program on a tape of its own.
struct Taped {
  Taped(const Field& start, const Program& program, TapeOptions options = {})
      : tape(options), x(start.Clone()) {
    variable = tape.Watch(x);
    tape.Record([&] { output = program(x); });
  }

  /// The weights of the output's numbers.
  Field Seed() const { return Noise(output.GetShape(), 99); }

  std::vector<double> Gradient() {
    report = tape.Backward(output, Seed());
    return tape.Gradient(variable).ToVector();
  }

  Tape tape;
  Field x;
  Variable<double> variable;
  Field output;
  TapeReport report;
};

/// Compares both modes with central differences of runs without a tape, along some directions.
inline void CheckDerivatives(const Field& start, const Program& program, double tolerance = 1e-6) {
  constexpr double kStep = 1e-6;
  Taped taped(start, program);
  const Field gradient(taped.Gradient());
  const Field seed = taped.Seed();
  for (const unsigned number : {7, 8}) {
    const Field direction = Noise(start.GetShape(), number);
    const auto loss_at = [&](double step) {
      Field moved(start.GetShape());
      std::ranges::transform(start, direction, moved.Edit().begin(),
                             [&](double x, double d) { return x + step * d; });
      return Dot(seed, program(moved));
    };
    const double expected = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    const double reverse = Dot(gradient, direction);
    taped.tape.Forward(taped.variable, direction);
    const double forward = Dot(seed, taped.tape.Tangent(taped.output));
    CAPTURE(expected, reverse, forward);
    CHECK(expected != 0);
    CHECK(std::abs(reverse - expected) <= tolerance * (1 + std::abs(expected)));
    CHECK(std::abs(reverse - forward) <= tolerance * 1e-4 * (1 + std::abs(forward)));
  }
}

/// The program that is one launch from the stream to another of its shape.
template <class Kernel>
Program Launching(Kernel kernel, const Options& options = {}) {
  return [brick = Strict(kernel, options)](const Field& x) {
    Field y(x.GetShape());
    brick.Launch(x, y);
    return y;
  };
}

template <class F>
Program Mapping(F f) {
  return Launching([f](In x, Out y) { y.Write(f(x.Current())); });
}

/// A nonlinear stencil on a line, whose derivative needs every state.
inline void Relax(Field& u, int steps) {
  const auto brick = Strict([](In now, Out next) {
    next.Write(now.Current() +
               0.2 * (now.Neighbor(1) - now.Neighbor(-1)) / (4 + now.Current() * now.Current()));
  });
  for (Field next(u.GetShape()); steps > 0; --steps, std::swap(u, next)) brick.Launch(u, next);
}

inline Program Relaxing(int steps) {
  return [steps](Field& u) {
    Relax(u, steps);
    return u.Clone();
  };
}

template <class E = GradientError, class Action>
void CheckThrows(const std::string& cause, const Action& action) {
  const std::string message = Thrown<E>(action).what();
  CAPTURE(message, cause);
  CHECK(Contains(message, cause));
}

}  // namespace pbricks::test
