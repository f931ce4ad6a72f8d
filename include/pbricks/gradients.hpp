// Derivatives of chains of unchanged kernels. A derivative is right, or it is a GradientError.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "pbricks/gradients/tape.hpp"             // IWYU pragma: export
#include "pbricks/gradients/with_derivative.hpp"  // IWYU pragma: export
#include "pbricks/pbricks.hpp"                    // IWYU pragma: export

namespace pbricks {

/// A copy that is a constant to any tape, so the host may read it.
template <detail::AnyStream S>
S Detach(const S& stream) {
  S copy = detail::Like<S>(stream)();
  detail::CopyDetached(detail::RefTo(copy), detail::RefTo(stream));
  return copy;
}

/// Repeats `step(x, next)`, where `next` starts as a copy of `x` and then replaces it, until no number
/// changes by more than `tolerance` times the largest. Gives the count of steps, or throws a GradientError
/// after `most`. A tape keeps only the last step, and repeats its derivative by the same rule.
template <detail::AnyStream S, class Step>
int FixedPoint(S& x, const Step& step, double tolerance, int most) {
  S next = detail::Like<S>(x)();
  std::array iterates{detail::RefTo(x), detail::RefTo(next)};
  auto advance = [&] {
    next.CopyFrom(x);
    step(std::as_const(x), next);
    std::swap(x, next);
    iterates = {detail::RefTo(x), detail::RefTo(next)};
  };
  return detail::IterateToFixedPoint(iterates.data(), detail::CallbackOf(advance), tolerance, most);
}

/// The relative difference between a tape's gradient of `loss_of(x)`, a Stream of one number, and central
/// differences along a few fixed directions. `loss_of` gets copies of `x`, which it may change.
template <detail::AnyStream S, class LossOf>
double CheckGradient(const S& x, const LossOf& loss_of) {
  constexpr int kDirections = 4;
  S moved = Detach(x);
  Tape tape;
  const auto variable = tape.Watch(moved);
  std::remove_cvref_t<decltype(loss_of(moved))> loss;
  tape.Record([&] { loss = loss_of(moved); });
  tape.Backward(loss);
  const S gradient = tape.Gradient(variable);
  tape = Tape();

  double error = 0;
  std::array<double, 2> sizes{};
  for (int direction = 0; direction < kDirections; ++direction) {
    std::array<double, 2> changes{};
    for (const int steps : {1, -1}) {
      moved = detail::Like<S>(x)();
      changes[0] += steps * detail::MoveAlongProbe(detail::RefTo(moved), detail::RefTo(x),
                                                   detail::RefTo(gradient), direction, steps);
      changes[1] += steps * static_cast<double>(loss_of(moved).Read()[0]);
    }
    error = std::hypot(error, changes[0] - changes[1]);
    sizes = {std::hypot(sizes[0], changes[0]), std::hypot(sizes[1], changes[1])};
  }
  return error == 0 ? 0 : error / std::max(sizes[0], sizes[1]);
}

}  // namespace pbricks
