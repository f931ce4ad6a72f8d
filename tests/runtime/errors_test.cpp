#include <memory>
#include <stdexcept>

#include "tests/runtime/kernels.hpp"

namespace pbricks::test {
namespace {

int Depth(int levels) { return levels == 0 ? 0 : Depth(levels - 1) % 1000 + Depth(0) + 1; }

/// Requires an error of type E whose message has all of `parts`.
template <class E, class Action>
E Refused(std::initializer_list<const char*> parts, const Action& action) {
  E error = Thrown<E>(action);
  for (const char* part : parts) {
    CAPTURE(error.what(), part);
    CHECK(Contains(error.what(), part));
  }
  return error;
}

TEST_CASE("A fault names the lowest element, the parameter, the index and the line") {
  const auto brick = Strict(Lookup(), {.provider = GENERATE(CurrentProvider(), "native", "seq")});
  Ints at(200'000);
  Ints out(at.size());
  at[150'000] = 3;
  at[90'001] = -8;
  const auto error = Refused<KernelError>(
      {"kernels.hpp:",
       "element 90001 read index -8 of parameter 2 (GatherStream<int>), which has 3 elements"},
      [&] { brick.GetResults(at, Ints{4, 5, 6}, out); });
  CHECK(error.Index() == 90'001);
  at[90'001] = at[150'000] = 2;
  brick.GetResults(at, Ints{4, 5, 6}, out);
  CHECK(out[90'001] == 6);
}

TEST_CASE("Each axis and the number of indices are checked") {
  const auto brick =
      Strict([](GatherStream<int> in, OutputStream<int> out) { out.Write(in(out.Y(), out.X())); },
             {.provider = GENERATE(CurrentProvider(), "seq")});
  Stream<int> out(Shape{3, 4});
  const auto with = [&](Shape shape) { return [&, shape] { brick.GetResults(Stream<int>(shape), out); }; };
  CHECK(Refused<KernelError>({"column 3", "3 columns"}, with({9, 3})).Index() == 3);
  CHECK(Refused<KernelError>({"row 1", "1 row"}, with({1, 40})).Index() == 4);
  CHECK(Refused<KernelError>({"2 indices", "1 axis"}, with(Shape{12})).Index() == 0);
}

TEST_CASE("A kernel that throws leaves its reduction's target alone") {
  const auto brick = Strict(
      [](Item item, Reduce<int> count) {
        count.Sum(1);
        if (item.X() % 1000 == 613) throw std::range_error("too steep");
      },
      {.provider = GENERATE(CurrentProvider(), "native", "seq")});
  int count = 9;
  CHECK(Refused<KernelError>({"too steep"}, [&] { brick.GetResults(Shape{50'000}, count); }).Index() == 613);
  CHECK(count == 9);
}

TEST_CASE("A noexcept kernel's fault is an error too") {
  const auto brick = Strict([](Item item, ScatterStream<int> out) noexcept { out[item.X()] = 1; },
                            {.provider = GENERATE(CurrentProvider(), "native", "seq")});
  Ints memory(700);
  CHECK(Thrown<KernelError>([&] { brick.GetResults(Shape{700}, std::span(memory).first(650)); }).Index() ==
        650);
  CHECK(memory[650] == 0);
}

TEST_CASE("One launch may use one operator on a Reduce") {
  const auto brick = Strict(
      [](Item item, int turn, Reduce<int> result) { item.X() < turn ? result.Sum(2) : result.Max(item.X()); },
      {.provider = GENERATE(CurrentProvider(), "native", "seq")});
  int result = 1;
  brick.GetResults(Shape{300'000}, 0, result);
  CHECK(result == 299'999);
  brick.GetResults(Shape{10}, 10, result);
  CHECK(result == 300'019);
  const auto mixed = [&] { brick.GetResults(Shape{300'000}, 200'003, result); };
  CHECK(Refused<KernelError>({"second operator on parameter 3 (Reduce<int"}, mixed).Index() == 200'003);
  CHECK(result == 300'019);
}

TEST_CASE("JIT code reports division by zero and deep recursion") {
  CHECK(Refused<KernelError>({"by zero"}, [] { Map(Ints{3, 0}, [](int v) { return 9 / v; }); }).Index() == 1);
  const auto descend = [](int levels) { return Depth(levels); };
  CHECK(Refused<KernelError>({"recursion_depth"}, [&] { Map(Ints{5, 200}, descend); }).Index() == 1);
  CHECK(Map(Ints{5, 200}, descend, {.recursion_depth = 256}) == Ints{5, 200});
}

TEST_CASE("The sequential brick finds races, and only races") {
  enum Deed { kNothing, kRead, kWrite, kAtomic };
  const auto kernel = [](InputStream<int> deed, ScatterStream<int> slots) {
    if (deed.Current() == kRead) slots[3 + deed.X()] = slots[2];
    if (deed.Current() == kWrite) slots[2] += 1;
    if (deed.Current() == kAtomic) slots.AtomicAdd(2, 1);
  };
  Ints slots(10);
  const auto run = [&](const Ints& deeds) {
    return [&, deeds] { SeqBrick(kernel).GetResults(deeds, slots); };
  };
  CHECK_NOTHROW(run({kRead, kRead, kRead})());
  CHECK_NOTHROW(run({kAtomic, kAtomic, kNothing})());
  CHECK_NOTHROW(run({kNothing, kWrite})());
  Refused<KernelError>({"errors_test.cpp:", "element 2 changed slot 2", "element 0 changed"},
                       run({kWrite, kNothing, kWrite}));
  Refused<KernelError>({"element 1 used slot 2", "element 0 changed"}, run({kAtomic, kRead}));
  Refused<KernelError>({"element 2 changed slot 2", "element 0 used"}, run({kRead, kRead, kAtomic}));
  CHECK_NOTHROW(SeqBrick(kernel, {.check_races = false}).GetResults(Ints{kWrite, kWrite}, slots));
}

TEST_CASE("Bad arguments are refused before anything is written") {
  Ints data(8, 3);
  Refused<ArgumentError>({"parameter 1 (InputStream<int>)", "{2, 4}", "{8}"},
                         [&] { Strict(AddOne()).GetResults(View(Ints(8), {2, 4}), data); });
  const auto two =
      Strict([](OutputStream<int> out, ScatterStream<int> more, Reduce<int> sum, unsigned char value) {
        out.Write(value);
        more[0] = 0;
        sum.Sum(1);
      });
  const std::span all(data);
  int sum = 0;
  Stream<int> pair(Shape{2});
  Refused<ArgumentError>({"overlap"}, [&] { two.GetResults(all.first(5), all.last(4), sum, 1); });
  Refused<ArgumentError>({"overlap"}, [&] { two.GetResults(all.first(4), all.last(4), data[7], 1); });
  Refused<ArgumentError>({"overlap"}, [&] { two.GetResults(pair, pair.Edit(), sum, 1); });
  Refused<ArgumentError>({"one element"}, [&] { two.GetResults(all.first(4), all.last(4), pair, 1); });
  for (const int value : {256, -1}) {
    Refused<ArgumentError>({"parameter 4 (unsigned char)"},
                           [&] { two.GetResults(all.first(4), all.last(4), sum, value); });
  }
  CHECK(data == Ints(8, 3));
  CHECK(sum == 0);
}

TEST_CASE("Impossible shapes are refused") {
  Refused<ArgumentError>({"{3, -2}", "negative"}, [] { Shape{3, -2}.Size(); });
  Refused<ArgumentError>({"63 bits"}, [] { Shape{1LL << 32, 1LL << 32}.Size(); });
  Refused<ArgumentError>({"63 bits"}, [] { Stream<double>(Shape{1LL << 61}).Size(); });
  Refused<ArgumentError>({"no axis 1"}, [] { Shape{3}[1]; });
  Refused<ArgumentError>({"6 elements", "has 5"}, [] { View(Ints(5), {2, 3}).Size(); });
  Refused<ProviderError>({"no memory"}, [] { Stream<char>(Shape{1LL << 55}).Size(); });
}

TEST_CASE("A kernel that needs the host falls back, and says why") {
  const Ints table{7, 8, 9};
  const auto reads = [&table](OutputStream<int> out) { out.Write(Ints(table)[out.X()]); };
  Ints out(3);
  Report report = GpuBrick(reads).GetResults(out);
  CHECK(out == table);
  CHECK(report.provider == "native");
  CHECK(Contains(report.fallback_reason, "errors_test.cpp:"));
  CHECK(Contains(report.fallback_reason, "allocates"));
  Refused<ProviderError>({"may not fall back to 'native'"}, [&] { Strict(reads).GetResults(out); });

  Ints visited;
  const auto writes = [&visited](Item item) { visited.push_back(item.X()); };
  Refused<ProviderError>({"'seq'"}, [&] { Strict(writes, {.provider = "native"}).GetResults(Shape{9}); });
  report = MulticoreBrick(writes).Launch(Shape{3000}).Wait();
  CHECK(report.provider == "seq");
  CHECK(Same(visited, Iota(3000)));
}

TEST_CASE("An absent device falls back, and a misspelt name does not") {
  Ints data{1};
  const Report report = GpuBrick(AddOne(), {.provider = "opencl:250"}).GetResults(data, data);
  CHECK(report.provider == "cpu");
  CHECK(Contains(report.fallback_reason, "opencl:250"));
  CHECK_FALSE(IsAvailable("opencl:250"));
  CHECK_THROWS_AS(Strict(AddOne(), {.provider = "opencl:250"}).GetResults(data, data), ProviderError);
  const std::string before = CurrentProvider();
  for (const char* name : {"gpu", "", "cuda:", "cuda:-1", "cuda:1x", "cpu+", "auto:0"}) {
    Refused<ArgumentError>({"cuda, hip, level-zero, opencl, vulkan, cpu, native and seq"},
                           [&] { SetProvider(name); });
  }
  CHECK_THROWS_AS(SetProvider("cpu+seq"), ArgumentError);
  CHECK(CurrentProvider() == before);
  CHECK(data == Ints{2});
}

TEST_CASE("An operator that throws on the target leaves every target alone") {
  struct Bounded {
    static int Identity() { return 0; }
    int operator()(int a, int b) const {
      return a + b <= 100 ? a + b : throw std::overflow_error("too much");
    }
  };
  int plain = 0, bounded = 95;
  const auto count = [](Item, Reduce<int> all, Reduce<int, Bounded> some) { all.Sum(1), some.Combine(1); };
  Refused<KernelError>({"parameter 3", "too much"},
                       [&] { Strict(count).GetResults(Shape{10}, plain, bounded); });
  CHECK(plain == 0);
  CHECK(bounded == 95);
}

TEST_CASE("A queued launch describes its fault after its brick is gone") {
  const auto kernel = [](OutputStream<int> out) { out.Write(Depth(out.Current())); };
  Stream<int> depths(Shape{64}, 2);
  auto brick = std::make_unique<decltype(Strict(kernel))>(Strict(kernel, {.recursion_depth = 8}));
  brick->GetResults(depths);
  depths.Fill(50);
  const Event event = brick->Launch(depths);
  *brick = Strict(kernel, {.recursion_depth = 9});
  brick.reset();
  Refused<KernelError>({"deeper than 8 calls"}, [&] { event.Wait(); });
}

TEST_CASE("A progress callback may launch and read, but not wait for its own launch") {
  const Stream<int> in(Iota(1000));
  Stream<int> out(in.GetShape()), other(Shape{1});
  int calls = 0, refusals = 0;
  Options options;
  options.progress = [&](double) {
    try {
      static_cast<void>(out.Read());
    } catch (const ArgumentError&) {
      ++refusals;
    }
    if (calls++ == 0)
      Strict([](OutputStream<int> one) { one.Write(Depth(one.X() + 3)); }).Launch(other).Wait();
    return in.Read()[1] == 1;
  };
  Strict([](InputStream<int> value, OutputStream<int> o) { o.Write(value.Current() + Depth(value.X() % 2)); },
         options)
      .Launch(in, out)
      .Wait();
  CHECK(calls > 1);
  CHECK(refusals == calls);
  CHECK(out.Read()[999] == 1000);
  CHECK(other.Read()[0] == 3);
}

}  // namespace
}  // namespace pbricks::test
