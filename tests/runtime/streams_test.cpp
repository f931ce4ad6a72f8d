#include <array>
#include <thread>

#include "tests/runtime/kernels.hpp"

namespace pbricks::test {
namespace {

TEST_CASE("Streams are made, moved and read") {
  Stream<int> zeros(Shape{2, 3});
  CHECK(zeros.ToVector() == Ints(6));
  CHECK(zeros.GetShape() == Shape{2, 3});
  CHECK(Stream(Shape{3}, 2.5).ToVector() == std::vector(3, 2.5));
  const Ints values = Iota(6);
  CHECK(Stream(values).GetShape() == Shape{6});
  CHECK(Stream(View(values, {3, 2})).GetShape() == Shape{3, 2});

  Stream<int> empty;
  empty.Fill(1);
  CHECK(empty.Read().empty());
  CHECK(empty.Clone().Size() == 0);
  zeros.Edit()[5] = 4;
  const int* memory = zeros.begin();
  std::swap(zeros, empty);
  CHECK(zeros.Size() == 0);
  CHECK(empty.begin() == memory);
  int sum = 0;
  for (const int value : empty) sum += value;
  CHECK(sum == 4);
}

TEST_CASE("A stream moves to its device once, and again after Edit") {
  Stream<int> a(Iota(100'000));
  Stream<int> b(a.GetShape());
  const auto brick = Strict(AddOne());
  const Report first = brick.GetResults(a, b);
  const std::int64_t one_copy = first.provider == "cpu" ? 0 : 400'000;
  CHECK(first.bytes_to_device == one_copy);
  CHECK(b.Read()[9] == 10);
  const Report second = brick.GetResults(b, a);
  CHECK(second.bytes_to_device + second.bytes_from_device == 0);
  a.Edit()[0] = -5;
  CHECK(brick.GetResults(a, b).bytes_to_device == one_copy);
  CHECK((b.Read()[0] == -4 && b.Read()[1] == 4));
}

TEST_CASE("Fill, CopyFrom and Clone keep their place among launches") {
  const auto brick = Strict(AddOne());
  Stream<int> a(Shape{70'001});
  Stream<int> b(a.GetShape());
  brick.Launch(a, a);
  const Stream<int> ones = a.Clone();
  a.Fill(0x01020304);
  brick.Launch(a, a);
  b.CopyFrom(a);
  a.Fill(0);
  brick.Launch(b, b);
  CHECK(Same(ones, Ints(70'001, 1)));
  CHECK(Same(a, Ints(70'001, 0)));
  CHECK(Same(b, Ints(70'001, 0x01020306)));
  CHECK_THROWS_AS(a.CopyFrom(Stream<int>(Shape{1, 70'001})), ArgumentError);

  using Triple = std::array<short, 3>;
  Stream<Triple> triples(Shape{5003});
  Strict([](OutputStream<Triple> out) { out.Write({}); }).Launch(triples);
  triples.Fill({1, 2, 3});
  CHECK((triples.ToVector() == std::vector<Triple>(5003, {1, 2, 3})));
}

TEST_CASE("Launches run as if in order, across providers, and keep their streams alive") {
  Stream<int> a(Iota(40'000));
  Stream<int> b(a.GetShape());
  Stream<std::int64_t> total(Shape{1});
  for (int round = 0; round < 30; ++round) {
    Strict(AddOne()).Launch(a, b);
    Strict(Total()).Launch(Stream<int>(Shape{40'000}, round), total);
    GpuBrick(AddOne(), {.provider = round % 7 == 0 ? "native" : "cpu"}).Launch(b, a);
  }
  for (int round = 0; round < 1500; ++round) Strict(AddOne()).Launch(a, a);
  CHECK(Same(a, Iota(40'000, 1560)));
  CHECK(total.Read()[0] == 40'000 * 435);
}

TEST_CASE("Launch reads captures before it returns") {
  Stream<int> data(Shape{200'000});
  std::array<int, 4> steps{};
  const auto brick = Strict(
      [&steps](OutputStream<int> out, int scale) { out.Write(out.Current() + scale * steps[out.X() % 4]); });
  Event last;
  for (int round = 1; round <= 20; ++round) {
    steps.fill(round);
    last = brick.Launch(data, round);
  }
  steps.fill(-1);
  while (!last.IsDone()) std::this_thread::yield();
  CHECK(last.Wait().tasks == 1);
  CHECK(Same(data, Ints(200'000, 2870)));
}

TEST_CASE("A launch's error reaches whoever waits for its results, once") {
  const auto brick = Strict(Lookup(), {.provider = GENERATE(CurrentProvider(), "seq")});
  const Stream<int> table(Ints{1, 2});
  Stream<int> at(Shape{50'000});
  Stream<int> out(at.GetShape());
  Stream<int> next(at.GetShape());
  brick.GetResults(at, table, out);
  Strict(AddOne()).GetResults(out, at);

  const Event event = brick.Launch(at, table, out);
  CHECK_THROWS_AS(event.Wait(), KernelError);
  CHECK_THROWS_AS(Event(event).Wait(), KernelError);
  CHECK_NOTHROW(out.Read());

  brick.Launch(at, table, out);
  Strict(AddOne()).Launch(out, next);
  CHECK(at.Read()[0] == 2);
  CHECK_THROWS_AS(next.Read(), KernelError);
  CHECK_NOTHROW(next.Read());
  CHECK_NOTHROW(out.Edit());

  brick.Launch(at, table, out);
  CHECK_THROWS_AS(Strict(AddOne()).GetResults(out, next), KernelError);
  at.Fill(1);
  brick.Launch(at, table, out).Wait();
  CHECK(Same(out, Ints(50'000, 2)));
}

}  // namespace
}  // namespace pbricks::test
