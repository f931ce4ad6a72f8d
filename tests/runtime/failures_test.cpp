// Makes each call to a device fail in turn.
#include <array>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>

#include "tests/runtime/kernels.hpp"
#include "tests/runtime/rig.hpp"

namespace pbricks::test {
namespace {

constexpr int kSize = 3000;

/// Shows an update that is applied twice or not at all.
struct Accumulate {
  void operator()(InputStream<int> in, OutputStream<int> out, Reduce<int> count,
                  const std::array<int, 2>& steps) const {
    out.Write(out.Current() + in.Neighbor(1) + steps[in.X() % 2]);
    count.Sum(1);
  }
};

/// Calls `scenario` with a fresh rig for each call that can fail, until it gets through unharmed.
void Sweep(std::int64_t memory, const std::function<void(const Rig&)>& scenario) {
  for (const bool once : {true, false}) {
    for (int call = 1;; ++call) {
      CAPTURE(once, call);
      const Rig rig(memory, 2);
      rig.FailAt(call, once);
      scenario(rig);
      const bool failed = rig.Heal();
      Ints data{1};
      REQUIRE(Strict(AddOne(), {.provider = rig.Name()}).GetResults(data, data).provider == rig.Name());
      REQUIRE(data == Ints{2});
      REQUIRE(rig.IsClean());
      if (failed) continue;
      CHECK(call > 10);
      break;
    }
  }
}

template <class Data>
void CheckAccumulate(const Options& options) {
  Data in(Ints(kSize, 5));
  Data out(Iota(kSize));
  int count = 1;
  try {
    const Report report = GpuBrick(Accumulate(), options).GetResults(in, out, count, std::array{1, 1});
    REQUIRE((report.provider == options.provider) == report.fallback_reason.empty());
    REQUIRE(std::exchange(count, 1) == 1 + kSize);
    const bool right = Same(out, Iota(kSize, 6));
    REQUIRE(right);
  } catch (const ProviderError&) {
    REQUIRE_FALSE(options.allow_fallback);
    REQUIRE(Same(out, Iota(kSize)));
  } catch (const DeviceError&) {
    // The output is unspecified, or could not be read.
  }
  REQUIRE(count == 1);
  REQUIRE(Same(in, Ints(kSize, 5)));
}

TEST_CASE("A failing call gives the right result or the documented error") {
  SECTION("borrowed data") {
    Sweep(1 << 20, [](const Rig& rig) { CheckAccumulate<Ints>({.provider = rig.Name()}); });
  }
  SECTION("streams, with no fallback") {
    Sweep(1 << 20, [](const Rig& rig) {
      CheckAccumulate<Stream<int>>({.provider = rig.Name(), .allow_fallback = false});
    });
  }
  SECTION("in pieces") {
    Sweep(20'000, [](const Rig& rig) { CheckAccumulate<Stream<int>>({.provider = rig.Name()}); });
  }
  SECTION("shared") {
    Sweep(1 << 20, [](const Rig& rig) { CheckAccumulate<Stream<int>>({.provider = rig.Name() + ":1+cpu"}); });
  }
}

TEST_CASE("A failing call among queued launches is never lost") {
  Sweep(1 << 20, [](const Rig& rig) {
    const GpuBrick brick(AddOne(), {.provider = rig.Name()});
    Stream<int> a(Iota(kSize));
    Stream<int> b(a.GetShape());
    try {
      brick.GetResults(a, b);
      for (int round = 0; round < 2; ++round) {
        brick.Launch(b, a);
        b.CopyFrom(a);
      }
      const bool right = Same(b, Iota(kSize, 3));
      REQUIRE(right);
    } catch (const DeviceError&) {
      // Either stream may be lost, but both can be given new values.
    }
    for (Stream<int>* stream : {&a, &b}) {
      bool revived = false;
      for (int attempt = 0; attempt < 10 && !revived; ++attempt) {
        try {
          stream->Fill(4);
          revived = Same(*stream, Ints(kSize, 4));
        } catch (const DeviceError&) {
          // Each earlier error is thrown once.
        }
      }
      REQUIRE(revived);
    }
  });
}

TEST_CASE("A burst of launches keeps its order across pauses, and a failure within it is thrown") {
  const Rig rig;
  const auto brick = Strict([](int step, OutputStream<unsigned> out) { out.Write(3 * out.Current() + step); },
                            {.provider = rig.Name()});
  Stream<unsigned> data(Shape{4});
  brick.GetResults(0, data);
  unsigned expected = 0;
  for (int step = 0; step < 3000; ++step) {
    brick.Launch(step, data);
    expected = 3 * expected + step;
    if (step % 700 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (step == 1111) data.Fill(expected = 5);
  }
  CHECK(data.Read()[3] == expected);
  rig.FailAt(200, true);
  for (int step = 0; step < 300; ++step) brick.Launch(step, data);
  CHECK_THROWS_AS(data.Read(), DeviceError);
  CHECK(rig.Heal());
}

TEST_CASE("A stream that lived only on a dead device says so, and later launches fall back") {
  const Rig rig;
  const GpuBrick brick(AddOne(), {.provider = rig.Name()});
  Stream<int> data(Shape{kSize});
  brick.GetResults(data, data);
  rig.FailAt(1, false);
  CHECK_THROWS_AS(brick.GetResults(data, data), DeviceError);
  CHECK(Contains(Thrown<DeviceError>([&] { data.Read(); }).what(), "only on " + rig.Name()));
  const Report report = brick.GetResults(Iota(kSize), data);
  CHECK(report.provider == "cpu");
  CHECK(Contains(report.fallback_reason, "told to fail"));
  CHECK(Same(data, Iota(kSize, 1)));
}

}  // namespace
}  // namespace pbricks::test
