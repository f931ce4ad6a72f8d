// What bricks share with loops: captured containers, boxes, and more kinds of data.
#include <numeric>

#include "tests/loops/support.hpp"

namespace pbricks::test {
namespace {

TEST_CASE("a brick reads captured containers, pointers and Streams") {
  const Ints table = Iota(8, 10);
  const std::vector<Ints> rows = {{1}, {2, 3}};
  const Stream<int> stream(table);
  RequireMatchesHost(Iota(8), [&](int v) { return table[7 - v] + stream[v] + rows[v % 2].back(); });
  Ints out(8);
  Strict([raw = &table[1]](OutputStream<int> o) { o.Write(raw[o.X() - 1]); }).GetResults(out);
  CHECK(out == table);
  RequireError<KernelError>("std::vector", [&] { Map(Iota(9), [&](int v) { return table[v]; }); });
}

TEST_CASE("Launch has read a captured vector when it returns, and a pipe reads one too") {
  Ints table(50'000, 1);
  Stream<int> out(Shape{table.size()});
  const auto look_up = Strict([&](OutputStream<int> o) { o.Write(table[o.X()]); });
  const Event event = look_up.Launch(out);
  table.assign(table.size(), 2);
  event.Wait();
  CHECK(out.ToVector() == Ints(table.size(), 1));
  PipeBrick(look_up,
            Strict([&](InputStream<int> in, OutputStream<int> o) { o.Write(in.Current() + table[0]); }))
      .GetResults(out);
  CHECK(out.ToVector() == Ints(table.size(), 4));
}

TEST_CASE("a brick may write the vector that it captures") {
  Ints values = Iota(100);
  Strict([&](OutputStream<int> out) { out.Write(2 * values[out.Index()]); }).GetResults(values);
  GpuBrick([&](OutputStream<int> out) {
    out.Write(out.Current() + 1);
    out.Write(3 * values[out.Index()]);
  }).GetResults(values);
  CHECK(values[99] == 597);
}

TEST_CASE("a Box runs a brick on part of arrays of different shapes") {
  const Stream<int> faces(Iota(std::size_t{6} * 40), Shape{6, 40});
  const auto difference = [](Item, InputStream<int> in, OutputStream<int> out) {
    out.Write(in.Neighbor(1, 3) - in.Current() + 1000 * out.Y() + static_cast<int>(in.Index() - out.Index()));
  };
  for (const std::string& provider : {CurrentProvider(), std::string("native"), std::string("seq")}) {
    Stream<int> cells(Shape{7, 39}, -1);
    const auto brick = Strict(difference, {.provider = provider});
    brick.Launch(Box{{2, 1}, {6, 39}}, faces, cells).Wait();
    brick.GetResults(Box{{9, 9}, {9, 99}}, faces, cells);
    for (int y = 0; y < 7; ++y) {
      for (int x = 0; x < 39; ++x)
        REQUIRE(cells(y, x) ==
                (y < 2 || y > 5 || x < 1 ? -1 : (y < 5 ? 40 : 0) + std::min(3, 39 - x) + 1001 * y));
    }
    RequireError<ArgumentError>("parameter 2", [&] { brick.GetResults(Box{{0, 0}, {7, 39}}, faces, cells); });
    RequireError<ArgumentError>("does not contain", [&] { brick.GetResults(Box{0, 5}, faces, cells); });
    RequireError<ArgumentError>("starts before",
                                [&] { brick.GetResults(Box{{-1, 0}, {2, 2}}, faces, cells); });
  }
}

TEST_CASE("streams give spans, hold pairs and tuples, and take atomics by axis") {
  using Range = std::pair<int, short>;
  const std::vector<Range> ranges = {{0, 3}, {3, 0}, {1, 2}};
  const Ints values = {5, 6, 7};
  Stream<std::tuple<int, double>> sums(Shape{3});
  Ints counts(6);
  const auto add = Strict([](InputStream<Range> range, GatherStream<int> all,
                             OutputStream<std::tuple<int, double>> out, ScatterStream<int> bins) {
    const std::span<const int> part =
        std::span<const int>(all).subspan(range.Current().first, range.Current().second);
    out.Write({std::accumulate(part.begin(), part.end(), 0), static_cast<double>(all.size())});
    bins.AtomicAdd(1, out.X() / 2, all.data()[out.X()]);
  });
  add.GetResults(ranges, values, sums, View(counts.data(), Shape{2, 3}));
  CHECK(sums.ToVector() == std::vector<std::tuple<int, double>>{{18, 3}, {0, 3}, {13, 3}});
  CHECK(counts == Ints{0, 0, 0, 11, 7, 0});
  CHECK_THROWS_AS(add.GetResults(ranges, Ints{1, 2}, sums, View(counts.data(), Shape{2, 3})), KernelError);
}

TEST_CASE("part of a Stream moves alone") {
  Stream<int> stream(Shape{100'000});
  const auto bump = Strict([](OutputStream<int> out) { out.Write(out.Current() + 1); });
  bump.GetResults(stream);
  stream.Edit(70'000, 2)[1] = 10;
  CHECK(bump.GetResults(stream).bytes_to_device == (IsOnDevice() ? 8 : 0));
  CHECK(stream.Read(70'001, 2)[0] == 11);
  CHECK(stream.Read(100'000, 0).empty());
  CHECK_THROWS_AS(stream.Read(99'999, 2), ArgumentError);
  CHECK_THROWS_AS(stream.Edit(-1, 1), ArgumentError);
}

TEST_CASE("a lease gives a Stream's memory to other code") {
  Stream<int> stream(Shape{1000}, 1);
  const auto bump = Strict([](OutputStream<int> out) { out.Write(out.Current() + 1); });
  bump.Launch(stream);
  stream.Borrow("cpu").data()[5] *= 10;
  bump.GetResults(stream);
  CHECK(std::as_const(stream).Borrow("cpu").data()[5] == 21);
  CHECK(bump.GetResults(stream).bytes_to_device == 0);
  CHECK_THROWS_AS(stream.Borrow("abacus"), ArgumentError);
  if (!IsOnDevice()) return;
  if (CurrentProvider() != "cuda") {
    CHECK_THROWS_AS(stream.Borrow(CurrentProvider() + ":0"), ProviderError);
    return;
  }
  CHECK(stream.Read()[5] == 22);
  {
    const Lease<int> lease = stream.Borrow("cuda:0");
    bump.GetResults(DeviceView(lease.data(), lease.GetShape(), "cuda:0"));
  }
  CHECK(stream.Read()[5] == 23);
}

}  // namespace
}  // namespace pbricks::test
