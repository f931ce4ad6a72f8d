// Full-waveform inversion: finds the speed of sound inside a square from what microphones on its rim hear.
// The simulation is written as if no derivative were wanted. A tape turns it into the gradient of the misfit
// by every cell's speed, and descent does the rest.
#pragma once

#include <algorithm>
#include <cmath>
#include <pbricks/gradients.hpp>
#include <utility>

namespace wave {

namespace pb = pbricks;

/// Each shot is a pulse from another place on the rim. All are simulated at once, as planes of one stream.
inline constexpr int kShots = 8;
inline constexpr float kPlainSpeed = 0.5F;  // In cells a step.

/// The number of a cell on the rim of a square, counted around it, or -1.
inline int RimCell(int y, int x, int side) {
  const int last = side - 1;
  if (y == 0 || x == last) return x + y;
  return y == last || x == 0 ? 4 * last - x - y : -1;
}

/// A fast lens and a slow one.
inline constexpr auto kTrueSpeed = [](pb::OutputStream<float> speed) {
  const auto lens = [&](float y, float x, float radius) {
    const float dy = 1.0F * speed.Y() / speed.Height() - y, dx = 1.0F * speed.X() / speed.Width() - x;
    return 0.5F + 0.5F * std::tanh(25 * (radius - std::hypot(dy, dx)));
  };
  speed.Write(kPlainSpeed * (1 + 0.1F * lens(0.38F, 0.35F, 0.18F) - 0.1F * lens(0.66F, 0.68F, 0.14F)));
};

/// The leapfrog scheme. The next pressure replaces the one before.
inline constexpr auto kAdvance = [](float pulse, pb::GatherStream<float> speed, pb::InputStream<float> now,
                                    pb::OutputStream<float> other) {
  const float curvature = now.Neighbor(0, -1, 0) + now.Neighbor(0, 1, 0) + now.Neighbor(0, 0, -1) +
                          now.Neighbor(0, 0, 1) - 4 * now.Current();
  const float c = speed(now.Y(), now.X());
  const bool is_source = RimCell(now.Y(), now.X(), now.Width()) == now.Z() * 4 * (now.Width() - 1) / kShots;
  other.Write(2 * now.Current() - other.Current() + c * c * curvature + (is_source ? pulse : 0));
};

inline int StepsFor(int side) { return 7 * side / 2; }

/// Calls `listen(step, pressure)` after each step.
template <class Listen>
void Simulate(const pb::Stream<float>& speed, const pb::Options& options, const Listen& listen) {
  const auto side = static_cast<int>(speed.GetShape()[0]);
  pb::Stream<float> now(pb::Shape{kShots, side, side}), other(now.GetShape());
  for (int step = 0; step < StepsFor(side); ++step) {
    const float time = 7.0F * step / side - 3;
    const float pulse = (1 - 2 * time * time) * std::exp(-time * time);
    pb::GpuBrick(kAdvance, options).Launch(pulse, speed, now, other);
    std::swap(now, other);
    listen(step, now);
  }
}

inline pb::Stream<float> Recordings(const pb::Stream<float>& speed, const pb::Options& options = {}) {
  const auto side = static_cast<int>(speed.GetShape()[0]);
  pb::Stream<float> recordings(pb::Shape{StepsFor(side), kShots, 4 * (side - 1)});
  const auto record = [](int step, pb::InputStream<float> pressure, pb::ScatterStream<float> heard) {
    const int cell = RimCell(pressure.Y(), pressure.X(), pressure.Width());
    if (cell >= 0) heard(step, pressure.Z(), cell) = pressure.Current();
  };
  Simulate(speed, options, [&](int step, const auto& pressure) {
    pb::GpuBrick(record, options).Launch(step, pressure, recordings);
  });
  return recordings;
}

/// The sum of the squared differences between the recordings and what `speed` would give.
inline pb::Stream<double> Misfit(const pb::Stream<float>& speed, const pb::Stream<float>& recordings,
                                 const pb::Options& options = {}) {
  pb::Stream<double> misfit(pb::Shape{1});
  const auto compare = [](int step, pb::InputStream<float> pressure, pb::GatherStream<float> heard,
                          pb::Reduce<double> sum) {
    const int cell = RimCell(pressure.Y(), pressure.X(), pressure.Width());
    const float error = cell >= 0 ? pressure.Current() - heard(step, pressure.Z(), cell) : 0;
    sum.Sum(error * error);
  };
  Simulate(speed, options, [&](int step, const auto& pressure) {
    pb::GpuBrick(compare, options).Launch(step, pressure, recordings, misfit);
  });
  return misfit;
}

/// One step of descent with momentum, in which no speed changes by much more than `rate`.
inline void Descend(const pb::Stream<float>& gradient, float rate, pb::Stream<float>& momentum,
                    pb::Stream<float>& speed, const pb::Options& options) {
  // The rim's speed is known. Next to it the gradient is largest, and says least.
  const auto weight = [](const auto& at) {
    const int depth = std::min({at.X(), at.Y(), at.Width() - 1 - at.X(), at.Height() - 1 - at.Y()});
    return std::min(8.0F * depth / at.Width(), 1.0F);
  };
  pb::Stream<float> steepest(pb::Shape{1});
  pb::GpuBrick([=](pb::InputStream<float> slope,
                   pb::Reduce<float> most) { most.Max(weight(slope) * std::abs(slope.Current())); },
               options)
      .Launch(gradient, steepest);
  pb::GpuBrick(
      [=](float most, pb::InputStream<float> slope, pb::OutputStream<float> push, pb::OutputStream<float> c) {
        push.Write(0.7F * push.Current() - 0.3F * rate * weight(slope) * slope.Current() / most);
        c.Write(c.Current() + push.Current());
      },
      options)
      .Launch(steepest, gradient, momentum, speed);
}

/// Starts from the plain speed, and calls `show(round, misfit)` in each round.
template <class Show>
pb::Stream<float> Recover(const pb::Stream<float>& recordings, int side, int rounds,
                          const pb::Options& options, const Show& show) {
  pb::Stream<float> speed(pb::Shape{side, side}, kPlainSpeed), momentum(speed.GetShape());
  for (int round = 0; round < rounds; ++round) {
    pb::Tape tape;
    const pb::Variable<float> by_speed = tape.Watch(speed);
    pb::Stream<double> misfit;
    tape.Record([&] { misfit = Misfit(speed, recordings, options); });
    tape.Backward(misfit);
    show(round, misfit.Read()[0]);
    Descend(tape.Gradient(by_speed), 0.012F * std::pow(0.03F, 1.0F * round / rounds), momentum, speed,
            options);
  }
  return speed;
}

}  // namespace wave
