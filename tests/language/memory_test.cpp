// Structs, arrays, pointers and what a kernel reads from the host.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <string_view>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

struct Pixel {
  std::uint8_t red, green, blue;
  bool operator==(const Pixel&) const = default;
};

struct Particle {
  std::array<float, 3> position;
  bool is_alive;
  std::int16_t kind;
  double mass;
  bool operator==(const Particle&) const = default;
};

struct [[gnu::packed]] Packed {
  char tag;
  std::int32_t value;
  unsigned low : 3;
  int high : 17;
};

Pixel Rotate(Pixel pixel) { return {pixel.green, pixel.blue, pixel.red}; }

int offset = 5;
std::array<std::int16_t, 8> gains = {1, 2, 3, 4, 5, 6, 7, 8};

class Filter {
 public:
  explicit Filter(const int& bias) : bias_(bias) {}
  std::vector<int> Run() const {
    return Map(Iota(4), [this](int i) { return taps_[i] + bias_; });
  }
  void SetTap(int index, int value) { taps_[index] = value; }

 private:
  const int& bias_;
  std::array<int, 4> taps_{1, 3, 3, 1};
};

struct Interval {
  int low, high;
};
struct Hull {
  static Interval Identity() { return {1 << 30, -(1 << 30)}; }
  Interval operator()(Interval a, Interval b) const {
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
};

TEST_CASE("structs are elements, locals and results") {
  std::vector<Pixel> pixels;
  std::vector<Particle> particles;
  for (std::uint8_t i = 0; i < 70; ++i) {
    pixels.push_back({i, static_cast<std::uint8_t>(3 * i), static_cast<std::uint8_t>(255 - i)});
    particles.push_back({{1.0F * i, 2, 3}, i % 2 == 0, static_cast<std::int16_t>(i), 0.5 * i});
  }
  RequireMatchesHost(pixels, [](Pixel pixel) { return pixel.red % 2 == 0 ? Rotate(pixel) : pixel; });
  RequireMatchesHost(particles, [](Particle particle) {
    particle.position[particle.kind % 3] += static_cast<float>(particle.mass);
    particle.is_alive = !particle.is_alive;
    return particle;
  });
  RequireMatchesHost(particles,
                     [](const Particle& particle) { return particle.position[particle.kind % 3]; });
}

TEST_CASE("packed structs and bit fields keep their layout") {
  std::vector<Packed> records;
  for (int i = 0; i < 50; ++i)
    records.push_back({'a', i * 1'000'003, static_cast<unsigned>(i % 8), 20 - i * 1000});
  RequireMatchesHost(records, [](Packed record) {
    record.high += record.low;
    return record.value + record.high + record.tag;
  });
}

TEST_CASE("local arrays take run-time indices") {
  RequireMatchesHost(Iota(200), [](int v) {
    std::array<std::array<std::int16_t, 7>, 40> counts{};
    for (int i = 0; i < v; ++i) ++counts[(i * v) % 40][i % 7];
    const auto copy = counts;
    return copy[v % 40][v % 7] + copy[0][0];
  });
}

TEST_CASE("a local mixes wide members with an array of narrow ones") {
  struct Track {
    double weights[3];
    std::int64_t id;
    float samples[40];
  };
  RequireMatchesHost(Iota(50), [](int v) {
    Track track{{0.1 * v, -1e300, 3}, -(std::int64_t{v} << 33), {}};
    for (int i = 0; i < v % 40; ++i) track.samples[i] = static_cast<float>(i * v);
    Track copy = track;
    copy.weights[v % 3] += copy.samples[v / 2];
    return copy.weights[v % 2] + track.weights[0] + static_cast<double>(copy.id);
  });
}

TEST_CASE("pointers are chosen by branches and kept in arrays") {
  RequireMatchesHost(Iota(120), [](int v) {
    static constexpr std::array<int, 3> kTable = {7, 8, 9};
    int a = v;
    std::array<int, 4> b = {1, 2, 3, v};
    std::array<int*, 3> slots = {&a, &b[v % 4], nullptr};
    std::swap(slots[v % 3], slots[v / 3 % 3]);
    for (int* slot : slots) {
      if (slot != nullptr) *slot = *slot * 2 + a;
    }
    const int* source = v % 5 == 0 ? kTable.data() : b.data();
    return a + source[v % 3] + static_cast<int>(std::find(b.begin(), b.end(), 3) - b.begin());
  });
}

TEST_CASE("structs that hold pointers beside numbers from the host are sorted") {
  struct Hit {
    double distance;
    const int* body;
    std::int64_t face;
  };
  RequireMatchesHost(Iota<double>(12), [face = std::int64_t{9}](double v) {
    const std::array<int, 2> bodies = {10, 20};
    std::array<Hit, 3> hits = {{{v, bodies.data(), face}, {4, &bodies[1], 1}, {8, bodies.data(), 2}}};
    std::ranges::sort(hits, {}, &Hit::distance);
    return *hits[1].body + hits[0].face;
  });
}

TEST_CASE("memcpy, memmove and memset take run-time lengths") {
  RequireMatchesHost(Iota<std::size_t>(150), [](std::size_t v) {
    std::array<unsigned char, 48> bytes{};
    std::iota(bytes.begin(), bytes.end(), v);
    std::memmove(&bytes[v % 7], &bytes[v % 5], v % 40);
    std::memset(&bytes[v % 3], 0xee, v % 4);
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[v % 9], 1 + v % 8);
    return word + (std::memcmp(bytes.data(), &bytes[1], v % 4) < 0 ? 1 : 0);
  });
}

TEST_CASE("memcmp finds the first byte that differs, in any word or after the last") {
  RequireMatchesHost(Iota<std::size_t>(400), [](std::size_t v) {
    std::array<unsigned char, 24> one{}, other{};
    one[v % 23] = 200;
    other[v % 19] = 7;
    const int order = std::memcmp(&one[1], &other[1], v % 24);
    return (order > 0 ? 1 : order < 0 ? -1 : 0) + (one < other ? 10 : 0);
  });
}

TEST_CASE("constant tables may hold strings") {
  RequireMatchesHost(Iota(30), [](int v) {
    static constexpr std::array<std::string_view, 3> kNames = {"helium", "neon", "argon"};
    const std::string_view name = kNames[v % 3];
    return name[v % name.size()] + name.find('n') + (name == "neon" ? 1000 : 0) +
           std::strlen(name.data() + 1);
  });
}

TEST_CASE("references, members and globals are read at each launch") {
  int bias = 100;
  Filter filter(bias);
  CHECK(filter.Run() == std::vector{101, 103, 103, 101});
  bias = 0;
  filter.SetTap(2, 9);
  CHECK(filter.Run() == std::vector{1, 3, 9, 1});

  const auto scale = [](int i) { return gains[i] * offset; };
  CHECK(Map(std::vector{7, 0}, scale) == std::vector{40, 5});
  offset = -1;
  gains[7] = 2;
  CHECK(Map(std::vector{7, 0}, scale) == std::vector{-2, -1});
}

TEST_CASE("a launch that does not wait has read its references when it returns") {
  int bias = 7;
  std::array<int, 3> table = {1, 2, 3};
  Stream<int> out(Shape{3});
  const Event done = Strict([&](OutputStream<int> o) { o.Write(table[o.X()] + bias); }).Launch(out);
  bias = table[1] = 0;
  done.Wait();
  CHECK(out.ToVector() == std::vector{8, 9, 10});
}

TEST_CASE("captures pass through nested and copied lambdas") {
  std::array<int, 16> weights{};
  std::iota(weights.rbegin(), weights.rend(), 3);
  int floor = 6;
  int ceiling = 14;
  const auto lighter = [&](int a, int b) { return weights[a] < weights[b]; };
  RequireMatchesHost(Iota(64), [&, lighter](int v) {
    std::array<int, 20> order{};
    for (int i = 0; i < 20; ++i) order[i] = (i * 7 + v) % 16;
    std::sort(order.begin(), order.end(), lighter);
    return std::clamp(order[v % 20], floor, ceiling);
  });
}

TEST_CASE("a large constant is read in place") {
  using Table = std::array<int, 30'000>;
  static Table table;
  std::iota(table.begin(), table.end(), 1);
  std::vector<int> out(3);
  // NOLINTNEXTLINE(performance-unnecessary-value-param): a copy would exceed the private memory
  Strict([](OutputStream<int> o, Table values) { o.Write(values[o.X() * 14'000]); }).GetResults(out, table);
  CHECK(out == std::vector{1, 14'001, 28'001});
}

TEST_CASE("streams are chosen at run time") {
  const std::vector<int> evens = {0, 2, 4, 6};
  const std::vector<int> odds = {1, 3};
  std::vector<int> left(4);
  std::vector<int> right(4);
  int small = 0;
  int large = 0;
  Strict([](Item item, GatherStream<int> a, GatherStream<int> b, ScatterStream<int> l, ScatterStream<int> r,
            Reduce<int> s, Reduce<int> t) {
    const std::array<GatherStream<int>, 2> sources = {a, b};
    const GatherStream<int> source = sources[item.X() % 2];
    const int value = source[source.Size() - 1] + item.X();
    (item.X() < 2 ? l : r)[item.X()] = value;
    (value < 7 ? s : t).Sum(value);
  }).GetResults(Shape{4}, evens, odds, left, right, small, large);
  CHECK(left == std::vector{6, 4, 0, 0});
  CHECK(right == std::vector{0, 0, 8, 6});
  CHECK(small == 16);
  CHECK(large == 8);
}

TEST_CASE("iterators and spans walk a stream") {
  const Stream<int> rows(Iota(12), Shape{3, 4});
  std::vector<int> out(3);
  Strict([](GatherStream<int> in, OutputStream<int> o) {
    const std::span<const int> row(&in(o.X(), 0), in.Width());
    o.Write(std::accumulate(row.begin(), row.end(), 0) * 100 +
            static_cast<int>(std::lower_bound(in.begin(), in.end(), 5 * o.X()) - in.begin()));
  }).GetResults(rows, out);
  CHECK(out == std::vector{600, 2205, 3810});
}

TEST_CASE("a reduction that is chosen at run time is one of its own type") {
  std::array<int, 2> lowest = {9999, 9999};
  float total = 0;
  unsigned untouched = ~0U;
  Strict([](InputStream<int> in, Reduce<int> even, Reduce<int> odd, Reduce<float> sum,
            Reduce<unsigned> /*other*/) {
    std::array{even, odd}[in.Current() % 2].Min(in.Current());
    sum.Sum(static_cast<float>(in.Current()));
  }).GetResults(Iota(100, 5), lowest[0], lowest[1], total, untouched);
  CHECK(lowest == std::array{6, 5});
  CHECK(total == 5450);
  CHECK(untouched == ~0U);
}

TEST_CASE("a branch that no element takes may store to a small local that has misaligned accesses") {
  RequireMatchesHost(Iota<std::uint32_t>(131), [](std::uint32_t in) {
    std::uint8_t bytes[4];
    std::uint32_t word = in * 2654435761U;
    std::memcpy(bytes, &word, 4);
    for (std::uint32_t trip = 0; trip < in % 7; ++trip) {
      std::memcpy(bytes + trip % 3, &in, 2);
      if (bytes[trip % 4] + in == 1'000'000) std::memcpy(bytes, &trip, 4);
      word += bytes[word % 4];
    }
    return word;
  });
}

TEST_CASE("a custom reduction joins structs") {
  Interval hull = Hull::Identity();
  Strict([](InputStream<int> in, Reduce<Interval, Hull> r) {
    r.Combine({in.Current(), 2 * in.Current()});
  }).GetResults(Iota(5000, -7), hull);
  CHECK(hull.low == -7);
  CHECK(hull.high == 9984);
}

}  // namespace
}  // namespace pbricks::test
