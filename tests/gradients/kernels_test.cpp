// What a kernel may do with active numbers.
#include <array>
#include <complex>

#include "tests/gradients/support.hpp"

namespace pbricks::test {
namespace {

template <class F>
double SlopeAt(double point, F f) {
  Taped taped(Scalar(point), Mapping(f));
  taped.tape.Backward(taped.output);
  return taped.tape.Gradient(taped.variable).Read()[0];
}

double Nested(double x, int depth) {
  return depth == 0 ? x : std::sin(Nested(x * x, depth - 1)) + Nested(x + 1, depth / 2);
}

}  // namespace

TEST_CASE("each function of cmath has its derivative") {
  const auto all = [](In in, Out out) {
    using namespace std;  // NOLINT(*-using-namespace)
    const double x = in.Current();
    int exponent = 0;
    const double fraction = frexp(9 * x, &exponent);
    const array values{fraction * exponent,
                       ldexp(x, exponent - 2),
                       nextafter(x, 1.0),
                       logb(x) * x,
                       sin(x),
                       cos(x),
                       tan(x),
                       asin(x),
                       acos(x),
                       atan(x),
                       sinh(x),
                       cosh(x),
                       tanh(x),
                       asinh(x),
                       acosh(x + 1),
                       atanh(x),
                       exp(x),
                       exp2(x),
                       expm1(x),
                       log(x),
                       log2(x),
                       log10(x),
                       log1p(x),
                       cbrt(x),
                       erf(x),
                       erfc(x),
                       tgamma(x - 2),
                       lgamma(9 * x),
                       atan2(x, x * x - 1),
                       pow(x, 2 * x),
                       hypot(x, 1 - x),
                       fmod(9 * x, x + 1),
                       remainder(9 * x, x + 1),
                       sqrt(x),
                       copysign(x, 0.5 - x),
                       fdim(x, 0.3),
                       round(3 * x) * x,
                       fma(x, x, x)};
    out.Write(values[out.X() % values.size()]);
  };
  CheckDerivatives(Noise(Shape{76}, 1, 0.15, 0.85), Launching(all));
}

TEST_CASE("a zero factor wins, and kinks have stated slopes") {
  const auto by_case = [](int which) {
    return [which](double x) {
      const std::array values{x > 0 ? std::log(x) : 2 * x, std::sqrt(x * x), std::abs(x),  std::sqrt(x),
                              std::fmin(x, 5 * x),         std::hypot(x, x), std::floor(x)};
      return values[which];
    };
  };
  CHECK(SlopeAt(-1, by_case(0)) == 2);
  CHECK(SlopeAt(0, by_case(1)) == 0);
  CHECK(SlopeAt(0, by_case(2)) == 0);
  CHECK(SlopeAt(0, by_case(3)) == INFINITY);
  const double tie = SlopeAt(0, by_case(4));
  CHECK((tie == 1 || tie == 5));
  CHECK(SlopeAt(0, by_case(5)) == 0);
  CHECK(SlopeAt(1.5, by_case(6)) == 0);
}

TEST_CASE("a number that equals another keeps its own derivative") {
  CHECK(SlopeAt(1, [](double x) { return x != 1 ? std::log(x) : x - 1; }) == 1);
  CHECK(SlopeAt(2, [](double x) { return x == 2 ? 3 * x : 1 / x; }) == 3);
}

TEST_CASE("lerp has the slopes of a line at its ends, and between equal numbers") {
  const auto mix = [](Table x, Out out) {
    out.Write(std::lerp(x[3 * out.X()], x[3 * out.X() + 1], x[3 * out.X() + 2]));
  };
  const Field start(std::vector<double>{2, 5, 1, 2, 5, 0, 2, 2, 0.25, -3, -3, 1, -1, 4, 1, 5, 2, 1.5});
  CheckDerivatives(start, [&](const Field& x) {
    Field y(Shape{x.Size() / 3});
    Strict(mix).Launch(x, y);
    for (std::int64_t i = 0; i < y.Size(); ++i)
      CHECK(Detach(y)[i] == std::lerp(Detach(x)[3 * i], Detach(x)[3 * i + 1], Detach(x)[3 * i + 2]));
    return y;
  });
}

TEST_CASE("complex functions have their derivatives on the axes") {
  using Z = std::complex<double>;
  // Each point is moved to where the function has no cut.
  const auto all = [](Table x, Out out) {
    using namespace std;  // NOLINT(*-using-namespace)
    const int first = out.X() / 2 * 2;
    const Z z(x[first], x[first + 1]);
    const Z right = z.imag() * z.imag() > 0.01 ? z : z + 1.5;
    const Z sum = exp(z + 1.0) + 2.0 * sqrt(right) + 3.0 * pow(right, 2.5) + 4.0 * asin(z) + 6.0 * acos(z) +
                  7.0 * atan(z) + 8.0 * atanh(z) + 9.0 * asinh(z) + 10.0 * acosh(right) + log(right) * sin(z);
    out.Write(out.X() == first ? sum.real() : sum.imag());
  };
  const Field points(std::vector<double>{0, 0, -0.0, -0.0, 0.3, 0, -0.3, -0.0, 0, 0.6, -0.0, -0.6});
  CheckDerivatives(points, [&](const Field& x) {
    Field y(x.GetShape());
    Strict(all).Launch(x, y);
    return y;
  });
}

TEST_CASE("a large struct with an integer may be copied whole") {
  struct Cell {
    int kind;
    std::array<double, 40> amounts;
  };
  CheckDerivatives(Noise(Shape{5}, 15), [](const Field& x) {
    Stream<Cell> cells(x.GetShape()), moved(x.GetShape());
    Field y(x.GetShape());
    ForEach(5, [&](int i) { cells[i].kind = i, cells[i].amounts[i] = x[i]; });
    ForEach(5, [&](int i) {
      Cell cell = cells[4 - i];
      cell.amounts[cell.kind] *= x[i];
      moved[i] = cell;
    });
    ForEach(5, [&](int i) { y[i] = moved[i].amounts[moved[i].kind] * (moved[i].kind + 1); });
    return y;
  });
}

TEST_CASE("a loop may copy stretches of a Stream to another, or within itself") {
  const int count = GENERATE(1, 5);
  const auto shift = [count](const Field& from, Field& to) {
    ForEach({.allow_fallback = false}, 3, [&](int row) { std::copy_n(&from(row, row), count, &to(row, 1)); });
  };
  const Field start = Noise(Shape{3, 8}, 16);
  Field same = start.Clone();
  Field other = start.Clone();
  shift(same, same);
  shift(start, other);
  CHECK(same.ToVector() == other.ToVector());
  CHECK(other(0, count) == start(0, count - 1));
  CheckDerivatives(start, [&](Field& x) {
    Field y(x.GetShape());
    shift(x, x);
    shift(x, y);
    return y;
  });
}

TEST_CASE("loops, local arrays and recursion are reversed") {
  const auto orbit = [](double x) {
    std::array<double, 3> trail{x, 1, 2};
    int trips = 0;
    for (double y = x; y < 40; ++trips) {
      y = y * 1.1 + 0.05;
      for (int k = 0; k < trips % 4; ++k) trail[(trips + k) % 3] = std::sin(trail[k] + y / 40);
    }
    return trail[trips % 3] * Nested(x, trips % 5);
  };
  CheckDerivatives(Noise(Shape{GENERATE(1, 67)}, 2, 0.1, 0.9), Mapping(orbit));
}

TEST_CASE("a zero factor wins in long loops too") {
  // The distance of a point from itself has no slope, and every other has slope 1 at each end.
  const auto distances = [](In own, Table all, Out out) {
    double sum = 0;
    for (int k = 0; k < all.Size(); k += 2)
      sum += std::sqrt((all[k] - own.Current()) * (all[k] - own.Current()));
    out.Write(sum + all[1]);
  };
  constexpr int kPoints = 80;
  Field line(Shape{kPoints});
  std::iota(line.Edit().begin(), line.Edit().end(), 0);
  Taped taped(line, [&](const Field& x) {
    Field y(x.GetShape());
    Strict(distances).Launch(x, x, y);
    return y;
  });
  taped.tape.Backward(taped.output, Field(line.GetShape(), 1.0));
  std::vector<double> expected(kPoints);
  expected[1] = kPoints;
  for (int own = 0; own < kPoints; ++own) {
    for (int other = 0; other < kPoints; other += 2) {
      const int sign = std::clamp(own - other, -1, 1);
      expected[own] += sign;
      expected[other] -= sign;
    }
  }
  CHECK(taped.tape.Gradient(taped.variable).ToVector() == expected);
}

TEST_CASE("plain loops over flat streams with captured sizes have derivatives") {
  const int width = GENERATE(7, 33);
  CheckDerivatives(Noise(Shape{5 * width}, 11), [width](const Field& u) {
    Field v(u.GetShape(), 0.5);
    Field w(u.GetShape());
    const int taps = width / 3 + 3;
    ForEach(Box{{1, 0}, {4, width}}, [&](int y, int x) {
      v[y * width + x] = u[y * width + (x + 1) % width] * u[(y - 1) * width + (x == 0 ? width - 1 : x - 1)];
    });
    ForEach(5 * width - taps, [&](int i) {
      double sum = 0;
      for (int k = 0; k < taps; ++k) sum += v[i + k] * u[k];
      w[i] = sum * sum;
    });
    return w;
  });
}

TEST_CASE("an index into a struct's array does not reach the integer after it") {
  struct Tally {
    std::array<double, 3> bins;
    int bin;
  };
  CheckDerivatives(Noise(Shape{9}, 12), [](const Field& x) {
    Stream<Tally> tallies(x.GetShape(), Tally{{1, 2, 3}, 0});
    Field y(x.GetShape());
    for (int round = 0; round < 3; ++round) {
      Strict([](In in, OutputStream<Tally> out) {
        Tally tally = out.Current();
        tally.bins[tally.bin] *= in.Current();
        tally.bin += out.X() % 2;
        out.Write(tally);
      }).Launch(x, tallies);
    }
    Strict([](InputStream<Tally> in, Out out) {
      out.Write(in.Current().bins[0] * in.Current().bins[2] + in.Current().bin);
    }).Launch(tallies, y);
    return y;
  });
}

TEST_CASE("a loss over no elements has a gradient of zero") {
  Taped taped(Scalar(3), [](const Field& x) {
    Field loss = Scalar(0);
    Strict([](double by, In seen, Total sum) {
      sum.Sum(by * seen.Current());
    }).Launch(x, Field(Shape{0}), loss);
    return loss;
  });
  taped.tape.Backward(taped.output);
  CHECK(taped.tape.Gradient(taped.variable).Read()[0] == 0);
}

TEST_CASE("a log that does not fit is made in stretches, with the same bits") {
  const auto cube = [](Table in, Out out) {
    double power = 1;
    for (int k = 0; k < (out.X() == 700 ? 3000 : out.X() % 7); ++k) power *= in[(out.X() + k) % 1001];
    out.Write(power);
  };
  const Field start = Noise(Shape{1001}, 3, 0.999, 1.001);
  CheckDerivatives(start, Launching(cube), 1e-4);
  CHECK(Taped(start, Launching(cube, {.memory_limit = 1 << 18})).Gradient() ==
        Taped(start, Launching(cube)).Gradient());
}

TEST_CASE("stencils are gathered, also where the domain is narrower than they are") {
  const auto cheap = [](In u, Out v) {
    v.Write(u.Neighbor(-3, 1) * u.Neighbor(0, -1) + u.Neighbor(1, 1) - u.Neighbor(0, 0));
  };
  const auto dear = [](In u, Out v) {
    double sum = 0;
    const int reach = std::abs(u.Current()) > 0.5 ? 2 : 1;
    for (int d = -reach; d <= reach; ++d) sum += std::sin(u.Neighbor(d, 1) * u.Current());
    v.Write(std::exp(std::sin(sum) * std::cos(u.Neighbor(-1, 0))));
  };
  const Shape shape = GENERATE(Shape{1, 1}, Shape{2, 3}, Shape{9, 35});
  CheckDerivatives(Noise(shape, 4), Launching(cheap));
  CheckDerivatives(Noise(shape, 5), Launching(dear));
}

TEST_CASE("gradients have the same bits on any provider and under a launch's memory limit") {
  const auto kernel = [](In u, Table table, Out v) {
    v.Write(u.Neighbor(1, -1) * u.Neighbor(-2, 0) / 3 +
            table[static_cast<int>(u.Current() * 500) + 500] * u.Current());
  };
  const auto gradient = [&](const Options& options) {
    return Taped(Noise(Shape{150, 201}, 6),
                 [&](const Field& u) {
                   Field table(Shape{1000});
                   Field v(u.GetShape());
                   Strict([](Table all, Out some) { some.Write(all[some.Index()]); }).Launch(u, table);
                   Strict(kernel, options).Launch(u, table, v);
                   return v;
                 })
        .Gradient();
  };
  const std::vector<double> usual = gradient({});
  CHECK(gradient({.provider = "cpu"}) == usual);
  CHECK(gradient({.memory_limit = 1 << 18}) == usual);
}

TEST_CASE("gathers along axes and by index have derivatives") {
  const Math math = GENERATE(Math::kExact, Math::kFast);
  CheckDerivatives(Noise(Shape{5, 7}, 7), [math](const Field& a) {
    Field gram(Shape{5, 5});
    Field bins(Shape{4}, 0.5);
    Strict([](Table m, Out out) {
      double sum = m[out.X()] * m[3];
      for (int k = 0; k < m.Width(); ++k) sum += m(out.Y(), k) * m(out.X(), k);
      out.Write(sum);
    }).Launch(a, gram);
    Strict([](In in, Table m,
              Bins bin) { bin.AtomicAdd(in.X() % 4, in.Current() * m[in.Index() * 11 % 35 / 2]); },
           {.math = math})
        .Launch(gram, a, bins);
    return bins;
  });
}

TEST_CASE("a filter and a lookup table have gradients over many elements, also under a memory limit") {
  const Options options{.memory_limit = GENERATE(0U, 1U << 18)};
  const auto layer = [](In u, Table weights, Out v) {
    double sum = weights[9 + static_cast<int>(std::abs(u.Current()) * 7)];
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) sum += weights[3 * dy + dx + 4] * u.Neighbor(dy, dx);
    }
    v.Write(std::tanh(sum));
  };
  const auto series = [](In u, Table weights, Out v) {
    double sum = 0;
    for (int k = 0; k < weights.Size(); ++k) sum += weights[k] / (k + 2 + u.Current());
    v.Write(sum);
  };
  const Field image = Noise(Shape{131, 203}, 13);
  CheckDerivatives(Noise(Shape{16}, 14), [&](const Field& weights) {
    Field u(image.GetShape());
    Field v(image.GetShape());
    Strict(layer, options).Launch(image, weights, u);
    Strict(series, options).Launch(u, weights, v);
    return v;
  });
}

TEST_CASE("a scatter that is read and rewritten in place has a derivative") {
  CheckDerivatives(Noise(Shape{6, 5}, 8), [](Field& x) {
    Strict([](Item row, Bins m) {
      for (int k = 1; k < m.Width(); ++k) m(row.X(), k) *= std::cos(m(row.X(), k - 1));
    }).Launch(Shape{6}, x);
    return x.Clone();
  });
}

TEST_CASE("each element may run a small network whose weights all share") {
  const Field samples = Noise(Shape{17'001}, 15);
  CheckDerivatives(Noise(Shape{20, 10}, 16), [&](const Field& weights) {
    Field y(samples.GetShape());
    Strict([](In in, Table w, Out out) {
      double total = 0;
      for (int neuron = 0; neuron < w.Height(); ++neuron) {
        double sum = 0;
        for (int k = 0; k < 10; ++k) sum += w(neuron, k) * (in.Current() + k / 8.0);
        total += sum / (1 + sum * sum);
      }
      out.Write(total);
    }).Launch(samples, weights, y);
    return y;
  });
}

TEST_CASE("a quotient has its slope though the square of its divisor is out of range") {
  const auto loss = [](double x) { return -std::log(1 / (1 + std::exp(-x))); };
  CHECK(std::abs(SlopeAt(-600, loss) + 1) < 1e-12);
  const auto growth = [](double x) { return 1e-200 * (1 / std::exp(-x)); };
  CHECK(std::abs(SlopeAt(400, growth) / growth(400) - 1) < 1e-12);
}

TEST_CASE("each reduction has a derivative, and may feed a constant") {
  Field start = Noise(Shape{33}, 9, 0.7, 1.3);
  start.Edit()[5] = GENERATE(0.0, 1.0);
  CheckDerivatives(start, [](const Field& x) {
    Field sum = Scalar(0.5), product = Scalar(1), least = Scalar(9), y(x.GetShape());
    Strict([](In in, Total total) { total.Sum(in.Current() / 33); }).Launch(x, sum);
    product.CopyFrom(sum);
    Strict([](In in, Total all, Total low) {
      all.Mul(in.Current());
      low.Min(in.Current());
    }).Launch(x, product, least);
    Strict([](In in, double a, double b, double c, Out out) {
      out.Write(in.Current() * a + b * in.X() + c * c + c);
    }).Launch(x, sum, product, least, y);
    return y;
  });
}

TEMPLATE_TEST_CASE("a product has its derivatives though it underflows or overflows", "", float, double) {
  using T = TestType;
  const int reach = std::numeric_limits<T>::max_exponent * 5 / 8;
  const T far = std::ldexp(T{1.3F}, GENERATE_COPY(-reach, reach));
  Stream<T> x(std::vector<T>{far, -3, 2 * far}), product(Shape{1}, T{1});
  Tape tape;
  const Variable<T> by_x = tape.Watch(x);
  tape.Record(
      [&] { Strict([](InputStream<T> in, Reduce<T> all) { all.Mul(in.Current()); }).Launch(x, product); });
  tape.Backward(product);
  const std::vector<T> slopes = tape.Gradient(by_x).ToVector();
  const T tolerance = 4096 * std::numeric_limits<T>::epsilon();
  CHECK(std::abs(slopes[0] / far + 6) < 6 * tolerance);
  CHECK(slopes[1] == 2 * far * far);
  CHECK(std::abs(slopes[2] / far + 3) < 3 * tolerance);
}

TEST_CASE("a tie in a reduction goes to the target, and else to the lowest element") {
  const bool target_ties = GENERATE(false, true);
  Field x(Shape{3000}, 1.0);
  x.Edit()[2100] = x.Edit()[2999] = 4;
  Field peak = Scalar(target_ties ? 4 : 0);
  Tape tape;
  const Variable<double> by_x = tape.Watch(x), by_peak = tape.Watch(peak);
  tape.Record([&] { Strict([](In in, Total most) { most.Max(in.Current()); }).Launch(x, peak); });
  tape.Backward(peak);
  std::vector<double> expected(3000);
  expected[2100] = target_ties ? 0 : 1;
  CHECK(tape.Gradient(by_x).ToVector() == expected);
  CHECK(tape.Gradient(by_peak).Read()[0] == 1 - expected[2100]);
}

TEST_CASE("groups are reversed through barriers and collectives") {
  CheckDerivatives(Noise(Shape{24}, 10), [](const Field& x) {
    Field y(x.GetShape());
    Strict([](GroupItem item, GroupArray<double> tile, In in, Out out) {
      double own = in.Current();
      for (int round = 1; round < 4; ++round) {
        tile[item.LocalIndex()] = own;
        item.Barrier();
        own = std::sin(own + tile[(item.LocalIndex() + round) % 8] * tile[0]);
        item.Barrier();
      }
      out.Write(item.InclusiveSum(own) * item.Max(own) + item.Broadcast(own, item.LocalIndex() / 3) +
                item.SubGroup().ShuffleDown(own, 1));
    }).Launch(Groups{Shape{3}, Shape{8}}, Shape{8}, x, y);
    return y;
  });
}

TEST_CASE("the floats and doubles of a struct have gradients, wherever they lie") {
  struct Tagged {
    float weight;
    int tag;
  };
  struct Particle : Tagged {
    std::array<float, 2> at;
    std::complex<double> spin;
    bool is_heavy;
  };
  Stream<Particle> particles(Shape{9});
  for (int i = 1; i <= 9; ++i) particles.Edit()[i - 1] = {{0.5F, i}, {1, 2}, {3, 4}, i % 2 == 0};
  Field loss = Scalar(0);
  Tape tape;
  const Variable<Particle> variable = tape.Watch(particles);
  tape.Record([&] {
    Stream<Particle> moved(particles.GetShape());
    Strict([](InputStream<Particle> in, OutputStream<Particle> out) {
      Particle particle = in.Neighbor(0);
      if (particle.is_heavy) particle.at[particle.tag / 2 & 1] *= 3;
      particle.spin *= particle.spin;
      out.Write(particle);
    }).Launch(particles, moved);
    Strict([](InputStream<Particle> in, Total total) {
      const Particle& particle = in.Current();
      total.Sum(particle.weight * static_cast<float>(particle.tag) + particle.at[0] + particle.spin.imag());
    }).Launch(moved, loss);
  });
  tape.Backward(loss);
  for (int tag = 1; const Particle& slope : tape.Gradient(variable)) {
    CHECK(slope.weight == static_cast<float>(tag));
    CHECK(slope.at == std::array<float, 2>{tag++ % 4 == 0 ? 3.0F : 1.0F, 0});
    CHECK(slope.spin == std::complex<double>(8, 6));
    CHECK((slope.tag == 0 && !slope.is_heavy));
  }
}

TEST_CASE("all pairs of bodies, in floats, pass the check") {
  struct Body {
    float x, y, mass;
  };
  struct Law {
    float strength, softening;
  };
  Stream<Body> bodies(Shape{45});
  for (float i = 0; Body& body : bodies.Edit()) {
    body = {std::sin(3 * i), std::cos(5 * i), 1 + i / 100};
    ++i;
  }
  const Stream<Law> law(Shape{1}, Law{0.5F, 0.3F});
  const auto energy = [](const Stream<Body>& all, const Stream<Law>& rule) {
    Field sum = Scalar(0);
    Strict([](Law by, InputStream<Body> own, GatherStream<Body> others, Total total) {
      double potential = 0;
      for (const Body& other : others) {
        const double dx = other.x - own.Current().x, dy = other.y - own.Current().y;
        potential += other.mass / std::sqrt(dx * dx + dy * dy + by.softening);
      }
      total.Sum(by.strength * own.Current().mass * potential);
    }).Launch(rule, all, all, sum);
    return sum;
  };
  CHECK(CheckGradient(bodies, [&](const Stream<Body>& at) { return energy(at, law); }) < 1e-3);
  CHECK(CheckGradient(law, [&](const Stream<Law>& at) { return energy(bodies, at); }) < 1e-3);
}

}  // namespace pbricks::test
