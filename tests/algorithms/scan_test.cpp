// The scans, and the two algorithms that count: CopyIf and Histogram.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "tests/algorithms/support.hpp"

namespace pbricks::test {
namespace {

/// Around the ends of runs, tiles and chunks.
constexpr std::array<std::int64_t, 7> kLengths{0, 1, 3, 257, 8192, 8193, 70'001};

int Small(std::uint64_t bits) { return static_cast<int>(bits % 201) - 100; }

/// x -> scale * x + shift, in 16 bits. Composing these is not commutative.
struct Compose {
  std::uint32_t operator()(std::uint32_t first, std::uint32_t second) const {
    const std::uint32_t scale = second >> 16;
    return (first >> 16) * scale << 16 | ((first * scale + second) & 0xffff);
  }
};

/// Consecutive indices. Joining anything but neighbours, in order, is a fault.
template <class Count>
struct SpanOf {
  int begin, end;
  Count joins;
  bool operator==(const SpanOf&) const = default;
};

constexpr auto kAdjoin = []<class Span>(const Span& a, const Span& b) {
  if (a.end != b.begin || a.begin == a.end || b.begin == b.end) throw std::logic_error("not neighbours");
  return Span{a.begin, b.end, a.joins + b.joins + 1};
};

TEST_CASE("Scans add like the standard ones, at any length") {
  for (const std::int64_t length : kLengths) {
    CAPTURE(length);
    const std::vector<int> values = Generate(length, Small);
    std::vector<int> expected(length);
    Stream<int> in(values), out(in.GetShape());
    std::inclusive_scan(values.begin(), values.end(), expected.begin());
    CHECK(InclusiveScan(in, out, kStrict).provider == CurrentProvider());
    CHECK((out.ToVector() == expected));
    std::exclusive_scan(values.begin(), values.end(), expected.begin(), 7);
    ExclusiveScan(in, in, 7, kStrict);
    CHECK((in.ToVector() == expected));
  }
}

// With a float in it, the scan is nested.
TEMPLATE_TEST_CASE("A scan gives its operator only neighbours, in order", "", int, float) {
  using Span = SpanOf<TestType>;
  for (const int length : {1, 3, 1281, 33'001}) {
    CAPTURE(length);
    std::vector<Span> spans, inclusive, exclusive;
    for (int index = 0; index < length; ++index) {
      spans.push_back({index, index + 1, 0});
      inclusive.push_back({0, index + 1, static_cast<TestType>(index)});
      exclusive.push_back({-1, index, static_cast<TestType>(index)});
    }
    Stream<Span> in(spans), out(in.GetShape());
    InclusiveScan(in, out, kAdjoin, kStrict);
    CHECK((out.ToVector() == inclusive));
    if (length > 2000) continue;
    detail::Scan<true>(AsOnDevice(), in, out, Span{-1, 0, 0}, kAdjoin);
    CHECK((out.ToVector() == exclusive));
  }
}

TEST_CASE("The single-pass scan keeps the order, and needs nothing from other groups") {
  const auto values =
      Generate(26'001, [](std::uint64_t bits) { return static_cast<std::uint32_t>(bits) | 1 << 16; });
  std::vector<std::uint32_t> expected(values.size());
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0x30005U, Compose{});
  for (const int attempts : {200, 0}) {
    Stream<std::uint32_t> in(values), out(in.GetShape());
    detail::Passes passes = AsOnDevice();
    detail::ScanInOnePass(passes, detail::LookBackScan<std::uint32_t, Compose, true>{{}, 0x30005, attempts},
                          in, out);
    CHECK((out.ToVector() == expected));
  }
}

TEST_CASE("A floating scan is accurate, repeats exactly and leaves its data on the device") {
  const auto values =
      Generate(200 * 300, [](std::uint64_t bits) { return static_cast<float>(bits % 1000) / 999; });
  Stream<float> in(values, Shape{200, 300}), first(in.GetShape()), second(in.GetShape());
  InclusiveScan(in, first, kStrict);
  const Report report = InclusiveScan(in, second, kStrict);
  CHECK(report.bytes_to_device + report.bytes_from_device == 0);
  CHECK((first.ToVector() == second.ToVector()));
  CHECK(std::abs(first.Read().back() / std::accumulate(values.begin(), values.end(), 0.0) - 1) < 1e-5);
}

TEST_CASE("A scan of weights never falls, and counts small ones behind large sums") {
  const bool as_on_device = GENERATE(false, true);
  const auto passes = [&] {
    return as_on_device ? AsOnDevice() : detail::Passes(kStrict, detail::Code::kOurs);
  };
  for (const int length : {1, 255, 257, 4097, as_on_device ? 8191 : 100'001}) {
    CAPTURE(as_on_device, length);
    auto weights = Generate(length, [](std::uint64_t bits) {
      return bits % 3 == 0 ? static_cast<float>(bits >> 40) * 0x1p-24f : 0;
    });
    Stream<float> in(weights), inclusive(in.GetShape()), exclusive(in.GetShape());
    detail::Scan<false>(passes(), in, inclusive, 0.0f, std::plus<>{});
    detail::Scan<true>(passes(), in, exclusive, 0x1p24f, std::plus<>{});
    CHECK(std::ranges::is_sorted(inclusive.Read()));
    CHECK(std::ranges::is_sorted(exclusive.Read()));
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    CHECK(std::abs(inclusive.Read().back() - total) <= total * 1e-6);
    // Each weight alone is less than half a step of the initial value.
    CHECK(std::abs(exclusive.Read().back() - (0x1p24 + total)) < 2 + total / 500);
  }
}

TEST_CASE("A scan of halves keeps counting") {
  Stream<_Float16> counts(Shape{60'001}, 1);
  InclusiveScan(counts, counts, kStrict);
  int wrong = 0;
  for (int count = 0; const _Float16 value : counts) wrong += value != static_cast<_Float16>(++count);
  CHECK(wrong == 0);
}

TEST_CASE("A scan adds in the wider type of its output") {
  const Stream<int> counts(Shape{3}, 2'000'000'000);
  Stream<std::int64_t> offsets(Shape{3});
  InclusiveScan(counts, offsets, kStrict);
  CHECK(offsets.Read()[2] == 6'000'000'000);
  ExclusiveScan(counts, offsets, 1, kStrict);
  CHECK(offsets.Read()[2] == 4'000'000'001);
}

TEST_CASE("A scan takes elements too large for a tile") {
  using Wide = std::array<int, 40>;
  const auto add = [](Wide a, const Wide& b) {
    for (int i = 0; i < 40; ++i) a[i] += b[i];
    return a;
  };
  Wide ramp{};
  std::iota(ramp.begin(), ramp.end(), 0);
  Stream<Wide> data(Shape{700}, ramp);
  detail::Scan<false>(AsOnDevice(), data, data, Wide{}, add);
  for (int index = 0; index < 700; index += 99) CHECK(data.Read()[index][39] == 39 * (index + 1));
}

TEST_CASE("A scan refuses an output of another shape") {
  Stream<int> in(Shape{4}), out(Shape{2, 2});
  RequireRefused("InclusiveScan: the output has shape {2, 2}, and needs {4}",
                 [&] { InclusiveScan(in, out); });
}

TEST_CASE("CopyIf keeps the accepted elements in order") {
  for (const std::int64_t length : kLengths) {
    for (const int least : {-100, 30, 101}) {
      CAPTURE(length, least);
      const auto keep = [least](int value) { return value >= least; };
      std::vector<int> expected = Generate(length, Small);
      Stream<int> data(expected), kept(Shape{2, 2});
      std::erase_if(expected, std::not_fn(keep));
      if (length < 9000 && least == 30) {
        detail::CopyIf(AsOnDevice(), data, kept, keep);
        CHECK((kept.ToVector() == expected));
      }
      CHECK(CopyIf(data, data, keep, kStrict).provider == CurrentProvider());
      CHECK((data.ToVector() == expected));
    }
  }
}

TEST_CASE("Histogram replaces the bins, and skips what has none") {
  for (const std::int64_t length : kLengths) {
    CAPTURE(length);
    const auto values = Generate(length, [](std::uint64_t bits) { return static_cast<std::int8_t>(bits); });
    std::vector<int> expected(100);
    for (const std::int8_t value : values) {
      if (value >= 0 && value < 100) ++expected[value];
    }
    Stream<int> bins(Shape{100}, 5);
    CHECK(Histogram(Stream(values), bins, kStrict).provider == CurrentProvider());
    CHECK(bins.ToVector() == expected);
    if (length > 9000) continue;
    detail::Histogram(AsOnDevice(), Stream(values), bins, detail::OwnValue{});
    CHECK(bins.ToVector() == expected);
  }
}

TEST_CASE("Histogram takes a function and more bins than a group can hold") {
  const auto values = Generate(40'000, [](std::uint64_t bits) { return bits; });
  const auto bin_of = [](std::uint64_t value) { return value >> 49; };
  std::vector<std::int64_t> expected(1 << 15);
  for (const std::uint64_t value : values) ++expected[bin_of(value)];
  Stream<std::int64_t> bins(Shape{128, 256});
  Histogram(Stream(values), bins, bin_of, kStrict);
  CHECK((bins.ToVector() == expected));
}

TEST_CASE("Even bins include their lower edge") {
  const Stream values(
      std::vector<float>{-1, -1.01f, 0, 0.99f, 1, std::nextafter(2.0f, 0.0f), 2, NAN, INFINITY});
  Stream<unsigned> bins(Shape{3});
  Histogram(values, bins, -1, 2, kStrict);
  CHECK(bins.ToVector() == std::vector<unsigned>{1, 2, 2});
  RequireRefused("Histogram: the range from 2 to 2 is empty or not finite",
                 [&] { Histogram(values, bins, 2, 2); });
  CHECK_THROWS_AS(Histogram(values, bins, 0, INFINITY), ArgumentError);
  RequireRefused("Histogram: the bins are also the input", [&] { Histogram(bins, bins); });
  CHECK(bins.ToVector() == std::vector<unsigned>{1, 2, 2});
}

TEMPLATE_TEST_CASE("Even bins are exact for 64-bit integers", "", std::int64_t, std::uint64_t) {
  __extension__ using Wide = __int128;
  constexpr Wide kLowest = std::numeric_limits<TestType>::lowest(),
                 kHighest = std::numeric_limits<TestType>::max();
  constexpr Wide kLarge = Wide{1} << 60;
  for (const auto& [low, high] : {std::pair{kLarge + 1, kLarge + 1025},
                                  {kLowest, kHighest},
                                  {-kLarge - 3, kHighest + 1},
                                  {kHighest - 5, kHighest}}) {
    for (const int count : {1, 7, 1000}) {
      std::vector<TestType> values;
      std::vector<int> expected(count);
      for (int edge = 0; edge <= count; ++edge) {
        for (const int beside : {-1, 0, 1}) {
          const Wide value = std::clamp(low + (high - low) * edge / count + beside, kLowest, kHighest);
          values.push_back(static_cast<TestType>(value));
          if (value >= low && value < high)
            ++expected[static_cast<int>((value - low) * count / (high - low))];
        }
      }
      Stream<int> bins(Shape{count});
      Histogram(Stream(values), bins, low, high, kStrict);
      CHECK(bins.ToVector() == expected);
    }
  }
}

TEST_CASE("Histogram refuses bins that could overflow") {
  const Stream<std::int8_t> untouched(Shape{std::int64_t{1} << 31});
  Stream<int> bins(Shape{4});
  RequireRefused("Histogram: 2147483648 elements could overflow a bin; use 64-bit bins",
                 [&] { Histogram(untouched, bins); });
}

TEST_CASE("A histogram whose function fails leaves the bins") {
  Stream<int> bins(Shape{2}, 7);
  const auto bin_of = [](int value) { return value < 5 ? value : throw std::range_error("no bin"); };
  CHECK_THROWS_AS(Histogram(Stream<int>(Iota(9)), bins, bin_of, kStrict), KernelError);
  CHECK(bins.ToVector() == std::vector{7, 7});
}

}  // namespace
}  // namespace pbricks::test
