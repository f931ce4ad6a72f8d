// Derivatives through maps.
#include <pbricks/gradients.hpp>

#include "tests/meshes/support.hpp"

namespace pbricks::test {
namespace {

using Field = Stream<double>;

Field SumOfSquares(const Field& values) {
  Field sum(Shape{1});
  Strict([](InputStream<double> in, Reduce<double> total) {
    total.Sum(in.Current() * in.Current());
  }).GetResults(values, sum);
  return sum;
}

TEST_CASE("The derivatives of increments have the bits of plain loops") {
  const MeshMap ends = Scrambled(Grid(45));
  const Doubles rates = Scattered(ends.Sources(), 1), seed = Scattered(ends.Targets(), 2), zeros(seed.size());
  const Options options{.memory_limit = GENERATE(0U, 64U << 10)};
  const Field levels(Scattered(ends.Targets(), 3));
  Field gains(levels.GetShape(), 1);
  Tape tape;
  const Variable<double> by_level = tape.Watch(levels);
  tape.Record([&] { Strict(Exchange(), options).GetResults(Via(ends, levels), rates, Via(ends, gains)); });
  // The exchange is linear and symmetric, so it is its own derivative both ways.
  const Doubles expected = Exchanged(ends, seed, rates, zeros);
  tape.Backward(gains, Field(seed));
  CHECK((tape.Gradient(by_level).ToVector() == expected));
  tape.Forward(by_level, Field(seed));
  CHECK((tape.Tangent(gains).ToVector() == expected));
}

TEST_CASE("A mesh kernel with a captured vector has a derivative") {
  const MeshMap ends = Grid(9);
  const Doubles rates = Scattered(ends.Sources(), 1), seed = Scattered(ends.Targets(), 2);
  const Field levels(seed);
  Field gains(levels.GetShape());
  Tape tape;
  const Variable<double> by_level = tape.Watch(levels);
  tape.Record([&] {
    Strict([&](MappedStream<double> level, IncrementStream<double> gain) {
      const double flow = rates[level.Index()] * (level[0] - level[1]);
      gain.Add(0, -flow);
      gain.Add(1, flow);
    }).GetResults(Via(ends, levels), Via(ends, gains));
  });
  tape.Backward(gains, Field(seed));
  CHECK((tape.Gradient(by_level).ToVector() == Exchanged(ends, seed, rates, Doubles(seed.size()))));
}

TEST_CASE("A map without sources passes a gradient on") {
  const MeshMap none(std::vector<int>{}, 2, 5);
  const Doubles seed = Scattered(5, 1);
  Field levels(Shape{5});
  Tape tape;
  const Variable<double> by_level = tape.Watch(levels);
  tape.Record([&] { Strict(Exchange()).GetResults(Via(none, levels), Doubles(), Via(none, levels)); });
  tape.Backward(levels, Field(seed));
  CHECK((tape.Gradient(by_level).ToVector() == seed));
}

struct Tally {
  float weight;
  int count;
  double sum;

  void operator+=(const Tally& b) { *this = {weight + b.weight, count + b.count, sum + b.sum}; }
};

TEST_CASE("Gradients pass through loops over rows, structs and updates in place") {
  const MeshMap edges = Grid(5);
  const MeshMap rows = GENERATE(false, true) ? edges.Transposed() : edges;
  const auto loss = [&](Field& x) {
    Stream<Tally> tallies(x.GetShape());
    for (int step = 0; step < 2; ++step) {
      Strict([](MappedStream<double> in, IncrementStream<double> out, IncrementStream<Tally> tally) {
        double product = 1;
        for (int k = 0; k < in.Arity(); ++k) {
          product *= 1 + in[k] / (2 + in.Target(k) % 3);
          out.Add(k, product / 8);
          tally.Add(0, {1, 1, product * in[k]});
        }
      }).Launch(Via(rows, x), Via(rows, x), Via(rows, tallies));
    }
    Strict([](InputStream<Tally> tally, OutputStream<double> out) {
      out.Write(out.Current() + tally.Current().sum / (1 + tally.Current().count));
    }).Launch(tallies, x);
    return SumOfSquares(x);
  };
  Doubles start;
  for (int target = 0; target < rows.Targets(); ++target) start.push_back(std::sin(target) / 4);
  CHECK(CheckGradient(Field(start), loss) < 1e-7);
}

struct Peak {
  double value;
  void operator+=(const Peak& b) { value = std::max(value, b.value); }
};

TEST_CASE("A += that is no sum has no derivative") {
  const MeshMap ends = Star(3);
  const Field rates(Shape{3}, 1);
  Stream<Peak> peaks(Shape{4});
  Tape tape;
  tape.Watch(rates);
  const auto record = [&] {
    Strict([](InputStream<double> in, IncrementStream<Peak> peak) {
      peak.Add(0, {in.Current()});
    }).GetResults(rates, Via(ends, peaks));
  };
  CHECK(Contains(Thrown<GradientError>([&] { tape.Record(record); }).what(), "the += of parameter 2"));
}

}  // namespace
}  // namespace pbricks::test
