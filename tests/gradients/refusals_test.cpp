// What would give a wrong derivative is an error.
#include <bit>
#include <pbricks/algorithms.hpp>
#include <thread>

#include "tests/gradients/support.hpp"

namespace pbricks::test {
namespace {

constexpr auto kCopy = [](In in, Out out) { out.Write(in.Current()); };

struct Larger {
  static double Identity() { return 0; }
  double operator()(double a, double b) const { return a > b ? a : b; }
};

/// The call is refused, and the recording goes on as if it had not been made.
void CheckRefusal(const std::string& cause, const std::function<void(Field&)>& call) {
  const Field start = Noise(Shape{8}, 1, 1, 2);
  Taped taped(start, [&](Field& x) {
    Relax(x, 1);
    CheckThrows(cause, [&] { call(x); });
    return Relaxing(1)(x);
  });
  Taped plain(start, Relaxing(2));
  CHECK(taped.output.ToVector() == plain.output.ToVector());
  CHECK(taped.Gradient() == plain.Gradient());
}

template <class Result, class F>
void CheckKernelRefusal(const std::string& cause, F f) {
  const auto call = [f](Field& x) {
    Stream<Result> results(x.GetShape());
    Strict([f](In in, OutputStream<Result> out) { out.Write(f(in.Current())); }).Launch(x, results);
  };
  CheckRefusal(cause, call);
  CheckRefusal("refusals_test.cpp:", call);
}

}  // namespace

TEST_CASE("active data may not reach the host") {
  std::vector<double> range(8);
  double variable = 4;
  CheckRefusal("Detach", [](Field& x) { x.Read(); });
  CheckRefusal("Detach", [](Field& x) { x.Edit(); });
  CheckRefusal("a Stream", [&](Field& x) { Strict(kCopy).GetResults(x, range); });
  CheckRefusal("a Stream", [&](Field& x) { PipeBrick(Strict(kCopy), Strict(kCopy)).GetResults(x, range); });
  CheckRefusal("a Stream", [&](Field& x) {
    Strict([](In in, Total total) { total.Sum(in.Current()); }).GetResults(x, variable);
  });
  CheckRefusal("Detach", [](Field& x) { x[0] = 1; });
  CheckRefusal("a Stream", [&](Field& x) { ForEach(8, [&](int i) { range[i] = x[i]; }); });
  CHECK(range == std::vector<double>(8));
  CHECK(variable == 4);
}

TEST_CASE("a passive result of active data may reach the host") {
  Taped taped(Noise(Shape{8}, 1, 1, 2), [](Field& x) {
    int positive = 0;
    Strict([](In in, Reduce<int> count) {
      count.Sum(in.Current() > 0 && !std::signbit(in.Current()) ? 1 : 0);
    }).GetResults(x, positive);
    CHECK(positive == 8);
    return x.Clone();
  });
  CHECK(taped.Gradient() == taped.Seed().ToVector());
}

TEST_CASE("active data may not go where the tape cannot follow") {
  CheckRefusal("WithDerivative", [](Field& x) { SeqBrick(kCopy).GetResults(x, x); });
  CheckRefusal("needs the host", [](Field& x) {
    GpuBrick([](Out out) {
      out.Write(out.Current() * static_cast<double>(std::to_string(out.X()).size()));
    }).GetResults(x);
  });
  CheckRefusal("another thread", [](Field& x) {
    std::exception_ptr error;
    std::thread([&] {
      try {
        x.Fill(0);
      } catch (...) {
        error = std::current_exception();
      }
    }).join();
    if (error) std::rethrow_exception(error);
  });
  CheckRefusal("not among its inputs", [](Field& x) {
    Field other(x.GetShape()), y(x.GetShape());
    WithDerivative(
        std::tie(other), std::tie(y), [&] { y.CopyFrom(x); },
        [](const Field&, const Field&, const Field&, Field&) {});
  });
  CheckRefusal("a tape cannot record a tape", [](Field&) { Tape().Record([] {}); });
  CheckRefusal("Sort", [](Field& x) { Sort(x); });
  CheckRefusal("CopyIf", [](Field& x) { CopyIf(x, x, [](double value) { return value > 1.5; }); });
  CheckRefusal("scan", [](Field& x) { InclusiveScan(x, x, Larger{}); });
}

TEST_CASE("a kernel may not lose an active number") {
  CheckKernelRefusal<double>(
      "bits", [](double x) { return std::bit_cast<double>(std::bit_cast<std::int64_t>(x) + 1); });
  CheckKernelRefusal<double>("bits",
                             [](double x) { return static_cast<double>(std::bit_cast<std::int64_t>(x)); });
  CheckKernelRefusal<double>(
      "bits", [](double x) { return std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) >> 51 << 51); });
  CheckKernelRefusal<std::int64_t>("integer", [](double x) { return std::bit_cast<std::int64_t>(x); });
  CheckKernelRefusal<_Float16>("_Float16", [](double x) { return static_cast<_Float16>(x); });
  union Either {
    double real;
    std::int64_t whole;
  };
  CheckKernelRefusal<Either>("union", [](double x) { return Either{x}; });
  CheckThrows("union", [] { Tape().Watch(Stream<Either>(Shape{1})); });

  Field target(Shape{8});
  CheckRefusal("atomic other than", [&](Field& x) {
    Strict([](In in, Bins bins) { bins.AtomicMax(0, in.Current()); }).Launch(x, target);
  });
  CheckRefusal("result of an atomic", [&](Field& x) {
    Stream<int> next(Shape{1});
    Strict([](In in, ScatterStream<int> count, Bins list) {
      list[count.AtomicAdd(0, 1)] = in.Current();
    }).Launch(x, next, target);
  });
  CheckRefusal("its own operator", [](Field& x) {
    Field most = Scalar(0);
    Strict([](In in, Reduce<double, Larger> larger) { larger.Combine(in.Current()); }).Launch(x, most);
  });
}

TEST_CASE("a span of a watched stream is no constant") {
  Field x = Scalar(3), y = Scalar(0);
  const std::span<const double> seen = x.Read();
  Tape tape;
  tape.Watch(x);
  tape.Record([&] {
    CheckThrows("span", [&] { ForEach(1, [&](int i) { y[i] = x[i] * seen[i]; }); });
    CheckThrows("span", [&] { Strict(kCopy).GetResults(seen, y); });
  });
}

TEST_CASE("a fixed point may not end by keeping what it has changed") {
  Taped taped(Scalar(4), [](Field& x) {
    Field root = Scalar(1);
    const auto newton = Strict([](In now, In square, Out next) {
      if (std::abs(now.Current() * now.Current() - square.Current()) > 1e-12)
        next.Write((now.Current() + square.Current() / now.Current()) / 2);
    });
    FixedPoint(root, [&](const Field& now, Field& next) { newton.Launch(now, x, next); }, 1e-14, 20);
    return root;
  });
  CheckThrows("skips converged cells", [&] { taped.Gradient(); });
  CheckThrows("skips converged cells", [&] { taped.tape.Forward(taped.variable, Scalar(1)); });
}

TEST_CASE("a fixed point may carry active data only in its iterate") {
  CheckThrows("FixedPoint", [] {
    Taped(Scalar(1), [](Field& x) {
      Field sum = Scalar(0), u = Scalar(0);
      const auto halve = Strict([](In now, In f, Out next, Total total) {
        next.Write(now.Current() / 2 + f.Current());
        total.Sum(f.Current());
      });
      FixedPoint(u, [&](const Field& now, Field& next) { halve.Launch(now, x, next, sum); }, 1e-9, 99);
      return sum;
    });
  });
}

TEST_CASE("a tape's calls have an order, and its arguments a shape") {
  Field x = Noise(Shape{8}), passive = Scalar(1);
  Tape tape;
  const Variable<double> variable = tape.Watch(x);
  CheckThrows("no float", [&] { tape.Watch(Stream<int>(Shape{1})); });
  CheckThrows("after Tape::Record", [&] { tape.Backward(passive); });
  tape.Record([&] { Relax(x, 1); });
  CheckThrows("once", [&] { tape.Record([] {}); });
  CheckThrows("before Tape::Record", [&] { tape.Watch(x); });
  CheckThrows("after Tape::Backward", [&] { tape.Gradient(variable); });
  CheckThrows("after Tape::Forward", [&] { tape.Tangent(x); });
  CheckThrows("not active", [&] { tape.Backward(passive); });
  CheckThrows<ArgumentError>("one number", [&] { tape.Backward(x); });
  CheckThrows<ArgumentError>("the seed has the shape {1}", [&] { tape.Backward(x, passive); });
  CheckThrows<ArgumentError>("the direction", [&] { tape.Forward(variable, passive); });
  CheckThrows("this tape", [&] { tape.Forward(Tape().Watch(x), x); });

  Tape late;
  late.Watch(x);
  x = Field();
  CheckThrows("destroyed", [&] { late.Record([] {}); });
}

TEST_CASE("a recording in which a launch failed has no derivative") {
  const bool waits = GENERATE(false, true);
  Taped taped(Noise(Shape{8}), [waits](Field& x) {
    Field y(x.GetShape());
    const auto beyond = Strict([](Table all, Out out) { out.Write(all[out.X() + 1]); });
    Thrown<KernelError>([&] { waits ? beyond.GetResults(x, y) : beyond.Launch(x, y).Wait(); });
    return Relaxing(1)(x);
  });
  CheckThrows("a launch failed", [&] { taped.Gradient(); });
}

}  // namespace pbricks::test
