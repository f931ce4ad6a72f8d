// What derivatives cost. A gradient's time includes its forward run.
#include <cmath>
#include <numeric>
#include <pbricks/gradients.hpp>

#include "benchmarks/bench.hpp"
#include "benchmarks/everyday/backend.hpp"
#include "benchmarks/libraries.hpp"

namespace benchmark {
namespace {

using Field = pb::Stream<float>;
using In = pb::InputStream<float>;
using Out = pb::OutputStream<float>;

constexpr auto kSquares = [](In in, pb::Reduce<float> sum) { sum.Sum(in.Current() * in.Current()); };

/// The gradient of the sum of the squares of `program(x)`.
template <class T, class Program>
pb::TapeReport Differentiate(const pb::Stream<T>& x, const Program& program, const pb::Options& options,
                             pb::Stream<T>& gradient, std::size_t memory_limit = 0) {
  pb::Tape tape({memory_limit});
  const pb::Variable<T> variable = tape.Watch(x);
  Field loss(pb::Shape{1});
  tape.Record([&] { pb::GpuBrick(kSquares, options).Launch(program(x, options), loss); });
  pb::TapeReport report = tape.Backward(loss);
  gradient = tape.Gradient(variable);
  return report;
}

template <class T, class Program>
void AddGradientAndForward(Bench& bench, const pb::Stream<T>& x, const Program& program,
                           pb::Stream<T>& gradient) {
  bench.OursBy([&](const pb::Options& options) {
    return [&, options] { return Differentiate(x, program, options, gradient); };
  });
  bench.Rival("forward", [&, options = bench.GetOptions()] {
    Field loss(pb::Shape{1});
    return pb::GpuBrick(kSquares, options).GetResults(program(x, options), loss);
  });
}

float Curvature(In u) {
  return u.Neighbor(-1, 0) + u.Neighbor(1, 0) + u.Neighbor(0, -1) + u.Neighbor(0, 1) - 4 * u.Current();
}

constexpr auto kWave = [](In speed, In before, In now, Out next) {
  next.Write(2 * now.Current() - before.Current() + speed.Current() * speed.Current() * Curvature(now));
};

struct Wave {
  Field operator()(const Field& speed, const pb::Options& options) const {
    Field before = start.Clone(), now = start.Clone(), next(start.GetShape());
    const pb::GpuBrick brick(kWave, options);
    for (int step = 0; step < steps; ++step) {
      brick.Launch(speed, before, now, next);
      std::swap(before, now);
      std::swap(now, next);
    }
    return now;
  }

  Field start;
  int steps;
};

/// The clamped Laplacian is symmetric, so the adjoint is the same scheme backwards. Its history is allocated
/// once.
class WaveByHand {
 public:
  explicit WaveByHand(const Wave& wave) : wave_(wave) {
    for (int step = 0; step < wave.steps; ++step) history_.emplace_back(wave.start.GetShape());
  }

  pb::Report Differentiate(const Field& speed, const pb::Options& options, Field& gradient) {
    const auto state = [this](int step) -> const Field& { return step < 0 ? wave_.start : history_[step]; };
    const pb::GpuBrick forward(kWave, options);
    for (int step = 0; step < wave_.steps; ++step)
      forward.Launch(speed, state(step - 2), state(step - 1), history_[step]);
    const auto reverse = [](In c, In u, In later, Out other, Out slope) {
      const auto pushed = [&](int dy, int dx) {
        return c.Neighbor(dy, dx) * c.Neighbor(dy, dx) * later.Neighbor(dy, dx);
      };
      slope.Write(slope.Current() + 2 * c.Current() * Curvature(u) * later.Current());
      other.Write(2 * later.Current() - other.Current() + pushed(-1, 0) + pushed(1, 0) + pushed(0, -1) +
                  pushed(0, 1) - 4 * pushed(0, 0));
    };
    const pb::GpuBrick backward(reverse, options);
    Field later(speed.GetShape()), other(speed.GetShape());
    gradient = Field(speed.GetShape());
    pb::Event last = pb::GpuBrick([](In u, Out seed) { seed.Write(2 * u.Current()); }, options)
                         .Launch(history_.back(), later);
    for (int step = wave_.steps - 1; step >= 0; --step, std::swap(later, other))
      last = backward.Launch(speed, state(step - 1), later, other, gradient);
    return last.Wait();
  }

 private:
  const Wave& wave_;
  std::vector<Field> history_;
};

bool AreClose(const Field& ours, const Field& theirs) {
  if (theirs.Size() == 0) return false;
  const float largest = std::abs(std::ranges::max(theirs, {}, [](float value) { return std::abs(value); }));
  return largest > 0 && std::ranges::equal(ours, theirs, [&](float a, float b) {
           return std::abs(a - b) <= 1e-3F * largest;
         });
}

/// The numbers that peers/library_rows.py makes too.
Field SharedNoise(int side, unsigned seed, float low, float high) {
  Field field(pb::Shape{side, side});
  for (unsigned index = 0; float& value : field.Edit())
    value = low + (high - low) * everyday::Uniform(index++, seed);
  return field;
}

double Magnitude(const Field& field) {
  const auto add_size = [](double sum, float value) { return sum + std::abs(value); };
  return std::accumulate(field.begin(), field.end(), 0.0, add_size) / static_cast<double>(field.Size());
}

void WaveGradient(Bench& bench) {
  const int side = bench.Size({.cpu = 512, .gpu = 2048, .quick = 512, .tiny = 19});
  const Field speed = SharedNoise(side, 1, 0.4F, 0.6F);
  const Wave wave{SharedNoise(side, 2, 0, 1), bench.Size({.cpu = 256, .gpu = 256, .quick = 256, .tiny = 5})};
  Field ours, theirs;
  WaveByHand by_hand(wave);
  AddGradientAndForward(bench, speed, wave, ours);
  bench.Rival("by hand",
              [&, options = bench.GetOptions()] { return by_hand.Differentiate(speed, options, theirs); });
  if (bench.GetSettings().mode == Mode::kFull) {
    QuoteLibraries(bench, [&] {
      Differentiate(speed, wave, bench.GetOptions(), ours);
      return Magnitude(ours);
    });
  }
  bench.Measure();
  bench.Require(AreClose(ours, theirs));
}

struct Body {
  float x, y, z, mass;
};

void BodiesGradient(Bench& bench) {
  pb::Stream<Body> bodies(pb::Shape{bench.Size({.cpu = 8192, .gpu = 65536, .quick = 4096, .tiny = 37})}),
      gradient;
  FillRandomly({&bodies.Edit()[0].x, 4 * static_cast<std::size_t>(bodies.Size())}, 0, 1);
  const auto pull = [](pb::InputStream<Body> own, pb::GatherStream<Body> all, Out size) {
    const Body at = own.Current();
    float x = 0, y = 0, z = 0;
    for (const Body& other : all) {
      const float dx = other.x - at.x, dy = other.y - at.y, dz = other.z - at.z;
      const float inverse = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01F);
      const float strength = other.mass * inverse * inverse * inverse;
      x += strength * dx, y += strength * dy, z += strength * dz;
    }
    size.Write(std::sqrt(x * x + y * y + z * z));
  };
  const auto program = [pull](const pb::Stream<Body>& all, const pb::Options& options) {
    Field sizes(all.GetShape());
    pb::GpuBrick(pull, options).Launch(all, all, sizes);
    return sizes;
  };
  AddGradientAndForward(bench, bodies, program, gradient);
  bench.Measure();
}

/// Each element falls with its own drag until it lands, which takes some 150 to 300 trips.
void LoopGradient(Bench& bench) {
  const Field drag =
      Random(pb::Shape{bench.Size({.cpu = 1 << 18, .gpu = 1 << 22, .quick = 1 << 16, .tiny = 37})}, 0.1F, 8);
  const auto fall = [](In rate, Out impact) {
    float height = 1, speed = 0;
    while (height > 0) speed += 0.01F * (rate.Current() * speed * speed - 1), height += 0.01F * speed;
    impact.Write(speed);
  };
  const auto program = [fall](const Field& rates, const pb::Options& options) {
    Field impacts(rates.GetShape());
    pb::GpuBrick(fall, options).Launch(rates, impacts);
    return impacts;
  };
  Field gradient;
  AddGradientAndForward(bench, drag, program, gradient);
  bench.Measure();
}

/// Griewank's bound on the steps that run again, with so many saved states.
double FewestReplays(double steps, double states) {
  double repeats = 0, reach = 1;
  while (reach < steps) {
    ++repeats;
    reach = reach * (states + repeats) / repeats;
  }
  return repeats * steps - reach * repeats / (states + 1);
}

/// A state is two fields, and the working set of a step is a state and a half.
void Checkpoints(Bench& bench) {
  constexpr int kStates = 30;
  const int side = bench.Size({.cpu = 128, .gpu = 1024, .quick = 64, .tiny = 5});
  const Field speed = Random(pb::Shape{side, side}, 0.4F, 0.6F);
  const Wave wave{Random(speed.GetShape()),
                  bench.Size({.cpu = 10'000, .gpu = 10'000, .quick = 10'000, .tiny = 100})};
  const double state = 2.0 * sizeof(float) * side * side;
  Field gradient;
  const pb::TapeReport report =
      Differentiate(speed, wave, bench.GetOptions(), gradient, static_cast<std::size_t>(kStates * state));
  bench.Record({.against = "memory",
                .value = static_cast<double>(report.peak_bytes) / state,
                .unit = "states",
                .bound = kStates});
  bench.Record({.against = "replays",
                .value = static_cast<double>(report.replays),
                .unit = "launches",
                .bound = FewestReplays(wave.steps, kStates) + wave.steps});
}

void Recording(Bench& bench) {
  constexpr int kTimes = 500;
  Field in = Random(pb::Shape{1024}), out(in.GetShape());
  const auto launch = [&, brick = pb::GpuBrick(kTwice, bench.GetOptions())] {
    for (int i = 1; i < kTimes; ++i) brick.Launch(in, out);
    return brick.Launch(in, out).Wait();
  };
  bench.OursBy([&](const pb::Options&) {
    return [&] {
      pb::Report report;
      pb::Tape tape({1 << 30});
      tape.Watch(in);
      tape.Record([&] { report = launch(); });
      return report;
    };
  });
  bench.Rival("no tape", launch);
  bench.Repeats(kTimes);
  bench.Measure();
}

const Target kNearHand{{"by hand"}, 1 / 1.25};
const Targets kFourForwards{{{"forward"}, 1.0 / 4}};
const Targets kSixForwards{{{"forward"}, 1.0 / 6}};
const Targets kTwoMicroseconds{{{"no tape"}, 1, 2e-6}};

const bool kAdded = AddRows({
    {"gradient-wave", WaveGradient, Targets{kNearHand, {{kLibraries}, 3}, {{"forward"}}},
     Targets{kNearHand, {{kLibraries}, 2}, kFourForwards[0]}},
    {"gradient-n-body", BodiesGradient, kFourForwards, kFourForwards},
    {"gradient-loop", LoopGradient, kSixForwards, kSixForwards},
    {"gradient-checkpoints", Checkpoints, Targets{}, Targets{}},
    {"gradient-recording", Recording, kTwoMicroseconds, kTwoMicroseconds},
});

}  // namespace
}  // namespace benchmark
