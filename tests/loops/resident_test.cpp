#include "tests/loops/support.hpp"

namespace pbricks::test {
namespace {

std::int64_t Moved(const Report& report) { return report.bytes_to_device + report.bytes_from_device; }

TEST_CASE("resident ranges stay on the device until the host asks") {
  const Ints step(3000, 2);
  Ints sums(3000);
  const auto add = [&](int i) { sums[i] += step[i]; };
  {
    const Resident keep(step, std::span(sums));
    CHECK((Moved(Loop(3000, add)) > 0) == IsOnDevice());
    CHECK(Moved(Loop(3000, add)) == 0);
    keep.Read();
    CHECK(sums[9] == 4);
    CHECK(Moved(Loop(3000, add)) == 0);
    keep.Edit();
    sums[9] = 100;
    Loop(3000, add);
  }
  CHECK(std::pair(sums[9], sums[10]) == std::pair(102, 8));
  CHECK((Moved(Loop(3000, add)) > 0) == IsOnDevice());
}

TEST_CASE("a resident range gives a raw pointer its extent") {
  Ints pool = Iota(300);
  const Ints order = {-100, 199, 0};
  Ints out(3);
  const Resident keep(pool);
  int* middle = &pool[100];
  Loop(100, [middle](int i) { middle[i] = middle[i - 100] + middle[i + 100]; });
  CHECK(Loop(3, [&](int i) { out[i] = middle[order[i]]; }).bytes_to_device < 100);
  CHECK(out == Ints{0, 299, 200});
  const std::vector<const int*> rows = {&pool[10], middle, &pool[290]};
  Loop(3, [&](int i) { out[i] = rows[i][i]; });
  CHECK(out == Ints{10, 202, 292});
  if (IsOnDevice())
    RequireError<KernelError>("Resident range",
                              [&] { Loop(3, [&](int i) { out[i] = middle[2 * order[i]]; }); });
}

TEST_CASE("whatever runs on the host sees the latest resident values") {
  Ints values(64);
  const Ints order = Iota(64);
  Ints out(64);
  const Resident keep(values);
  const auto bump = [&] { Loop(64, [&](int i) { ++values[i]; }); };
  bump();
  Loop(64, [&, first = values.data()](int i) { out[i] = *first; });
  CHECK(out[5] == 1);
  for (const char* provider : {"cpu", "native", "seq"}) {
    bump();
    ForEach({.provider = provider}, 64, [&](int i) { values[i] *= 2; });
  }
  bump();
  Compiled(64, [&, raw = order.data()](int i) { ++values[raw[raw[i]]]; });
  bump();
  Strict([](InputStream<int> in, OutputStream<int> copy) {
    copy.Write(in.Current());
  }).GetResults(values, out);
  CHECK(out == Ints(64, 25));
}

TEST_CASE("a range that is only partly resident is still one range") {
  Ints values(200);
  {
    const Resident keep(std::span(values).subspan(50, 100));
    Loop(100, [inner = &values[50]](int i) { inner[i] += 1; });
    Loop(200, [&](int i) { values[i] += 10; });
    Loop(100, [inner = &values[50]](int i) { inner[i] += 100; });
  }
  CHECK(std::tuple(values[49], values[50], values[149], values[150]) == std::tuple(10, 111, 111, 10));
}

TEST_CASE("no byte is resident twice") {
  Ints first(10);
  Ints second(10);
  RequireError<ArgumentError>("twice", [&] { const Resident keep(first, first); });
  Resident keep(first, Ints().empty() ? std::span<int>() : std::span(second));
  RequireError<ArgumentError>("4 bytes", [&] { const Resident more(second, std::span(first).last(1)); });
  keep = Resident(second);
  CHECK_NOTHROW(Resident(first));
}

TEST_CASE("on seq the host finds resident bytes scrambled") {
  Ints values(8);
  const auto bump = [&] { ForEach({.provider = "seq"}, 8, [&](int i) { ++values[i]; }); };
  {
    const Resident keep(values);
    bump();
    CHECK(values[0] != 1);
    bump();
    keep.Read();
    CHECK(values == Ints(8, 2));
    bump();
  }
  CHECK(values == Ints(8, 3));
}

}  // namespace
}  // namespace pbricks::test
