// Signed overflow is the kernel's mistake. An index that wraps is checked and used as the same number.
#include <climits>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

TEST_CASE("an index from data that wraps into range reads that slot") {
  const std::vector<int> table = Iota(1024, 100);
  std::vector<int> keys(1000, 3), out(keys.size());
  keys[5] = INT_MIN;
  keys[6] = INT_MIN / 2 + 2;
  const auto check = [&](auto kernel) {
    Strict(kernel).GetResults(keys, table, out);
    CHECK(out[4] == 113);
    CHECK(out[5] == 101);
    CHECK(out[6] == 109);
  };
  check([](InputStream<int> key, GatherStream<int> values, OutputStream<int> o) {
    o.Write(values[key.Current() * 4 + 1]);
  });
  check([](InputStream<int> key, GatherStream<int> values, OutputStream<int> o) {
    const int index = key.Current() * 4 + 1;
    if (index >= 0 && index < values.Width()) o.Write(values[index]);
  });
}

TEST_CASE("positions that wrap back into range after a fault touch nothing outside") {
  const int count = GENERATE(100'000, 3'000'000);
  Stream<int> table(Shape{1 << 20});
  const auto error = Thrown<KernelError>([&] {
    Strict([](Item item, ScatterStream<int> slots) {
      slots[item.X() * 65536] = 1;
    }).GetResults(Shape{count}, table);
  });
  CHECK(error.Index() == 16);
}

TEST_CASE("a sum of constants that wraps keeps its consecutive slots") {
  const std::vector<int> table = Iota(300);
  std::vector<int> out(200);
  const auto shift = Strict([](int a, int b, GatherStream<int> values, OutputStream<int> o) {
    o.Write(values[a + o.X() + b * 3 - 2]);
  });
  shift.GetResults(6, 1, table, out);
  CHECK(out == Iota(200, 7));
  shift.GetResults(INT_MIN + 9, INT_MIN, table, out);
  CHECK(out == Iota(200, 7));
  const auto by_unsigned = Strict([](unsigned a, GatherStream<int> values, OutputStream<int> o) {
    if (o.X() >= 50) o.Write(values[a + static_cast<unsigned>(o.X())] + 57);
  });
  by_unsigned.GetResults(-50U, table, out);
  CHECK(out == Iota(200, 7));
}

}  // namespace
}  // namespace pbricks::test
