// alloca, and local arrays whose length is known only at run time.
#include <alloca.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "tests/support/provider.hpp"

#pragma GCC diagnostic ignored "-Wvla"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wvla-cxx-extension"
#endif

namespace pbricks::test {
namespace {

int Scramble(int length, int seed) {
  int scratch[length];  // NOLINT(*-avoid-c-arrays)
  std::iota(scratch, scratch + length, seed);
  std::rotate(scratch, scratch + seed % length, scratch + length);
  return scratch[0] * 3 + scratch[length / 2];
}

TEST_CASE("an array's length may be a constant, bounded, or decided by the launch") {
  RequireMatchesHost(Iota(50), [](int v) { return Scramble(9, v) + Scramble(v % 7 + 1, v); });
  for (const int length : {1, 16, 17, 1000}) {
    RequireMatchesHost(Iota(50), [length](int v) {
      int total = 0;
      for (int round = 0; round < v % 3; ++round)
        total += Scramble(length, v) + Scramble(v % length + 1, round);
      return total;
    });
  }
}

TEST_CASE("a shape may give the length") {
  const Stream<int> rows(Iota(15), Shape{3, 5});
  std::vector<int> out(3);
  Strict([](GatherStream<int> in, OutputStream<int> o) {
    auto* row = static_cast<int*>(alloca(in.Width() * sizeof(int)));
    for (int x = 0; x < in.Width(); ++x) row[x] = in(o.X(), x);
    o.Write(row[o.X()]);
  }).GetResults(rows, out);
  CHECK(out == std::vector{0, 6, 12});
}

TEST_CASE("scratch that would come from malloc only if it were large stays compiled") {
  for (const std::size_t length : {7, 5000}) {
    std::vector<int> out(3);
    const Report report = GpuBrick([length](OutputStream<int> o) {
                            const std::size_t bytes = length * sizeof(int);
                            auto* scratch =
                                static_cast<int*>(bytes <= 4096 ? alloca(bytes) : std::malloc(bytes));
                            std::iota(scratch, scratch + length, o.X());
                            o.Write(scratch[length - 1 - o.X() % 2]);
                            if (bytes > 4096) std::free(scratch);
                          }).GetResults(out);
    CHECK((report.provider == "native") == (length == 5000));
    CHECK(out[2] == static_cast<int>(length) + 1);
  }
}

TEST_CASE("an index is checked against the true length") {
  const auto overrun = [length = 5](int v) {
    int scratch[length];  // NOLINT(*-avoid-c-arrays)
    std::iota(scratch, scratch + length, v);
    return scratch[v];
  };
  CHECK(Thrown<KernelError>([&] { Map(Iota(9), overrun); }).Index() == 5);
}

TEST_CASE("arrays that may not fit a device stay on the host") {
  const auto check = [](const char* reason, auto f) {
    std::vector<int> out(4);
    const Report report = GpuBrick([f](InputStream<int> in, OutputStream<int> o) {
                            o.Write(f(in.Current()));
                          }).GetResults(Iota(4, 1), out);
    CHECK(report.provider == "native");
    CHECK(Contains(report.fallback_reason, reason));
    CHECK(out == std::vector{f(1), f(2), f(3), f(4)});
  };
  check("variable length", [](int v) { return Scramble(v, 3); });
  check("variable length", [length = 20'000](int v) { return Scramble(length, v); });
  check("alloca in a loop", [](int v) {
    int* first = nullptr;
    for (int i = 0; i < v; ++i) {
      auto* cell = static_cast<int*>(alloca(sizeof(int)));
      *cell = i + 5;
      if (first == nullptr) first = cell;
    }
    return first != nullptr ? *first : 0;
  });
}

}  // namespace
}  // namespace pbricks::test
