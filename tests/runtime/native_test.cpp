// Faults and races in the host compiler's code, and how soon a fault ends a launch.
#include <atomic>
#include <exception>
#include <mutex>

#include "tests/runtime/kernels.hpp"

namespace pbricks::test {
namespace {

int Peek(GatherStream<int> data, std::int64_t index) noexcept { return data[index]; }

struct WritesWhenDestroyed {
  ScatterStream<int> data;
  std::int64_t index;
  ~WritesWhenDestroyed() { data[index] = 1; }
};

TEST_CASE("A fault in a noexcept helper or a destructor is an error") {
  const Options options{.provider = GENERATE(CurrentProvider(), "native", "seq"),
                        .check_races = GENERATE(false, true)};
  const std::terminate_handler handler = std::get_terminate();
  Ints data(7001), out(9000);
  const auto peek =
      Strict([](GatherStream<int> in, OutputStream<int> to) { to.Write(Peek(in, to.Index())); }, options);
  const auto error = Thrown<KernelError>([&] { peek.GetResults(data, out); });
  CHECK(error.Index() == 7001);
  CHECK(Contains(error.what(), "native_test.cpp:11: element 7001 read index 7001"));
  const auto poke = Strict(
      [](Item item, ScatterStream<int> to) { const WritesWhenDestroyed last{to, item.Index()}; }, options);
  CHECK(Thrown<KernelError>([&] { poke.GetResults(Shape{90, 100}, data); }).Index() == 7001);
  CHECK(std::get_terminate() == handler);
  CHECK(std::uncaught_exceptions() == 0);
  CHECK(!std::current_exception());
}

TEST_CASE("A fault in native code still runs the kernel's destructors") {
  std::mutex mutex;
  const SeqBrick brick([&](Item item, GatherStream<int> in) {
    const std::scoped_lock lock(mutex);
    static_cast<void>(in[item.Index()]);
  });
  CHECK_THROWS_AS(brick.GetResults(Shape{9}, Ints(3)), KernelError);
  CHECK(std::unique_lock(mutex, std::try_to_lock).owns_lock());
}

TEST_CASE("A fault ends a launch that would take hours") {
  const Options options{.provider = GENERATE("cpu", "native")};
  const auto brick = Strict(
      [](Item item, GatherStream<int> in, Reduce<int> result) {
        const int value = in[item.Index()];
        value == 0 ? result.Sum(value) : result.Max(value);
      },
      options);
  int result = 0;
  for (const Shape& shape :
       {Shape{std::int64_t{1} << 42}, Shape{1 << 21, 1 << 21}, Shape{1 << 14, 1 << 14, 1 << 14}})
    CHECK(Thrown<KernelError>([&] { brick.GetResults(shape, Ints(70'000), result); }).Index() == 70'000);
}

void Bump(int& counter) { std::atomic_ref(counter).fetch_add(1, std::memory_order_relaxed); }

TEST_CASE("The race check knows atomics in any spelling") {
  Ints counts(6 + 30);
  SeqBrick([](Item item, ScatterStream<int> slots) {
    Bump(slots[0]);
    __atomic_fetch_add(&slots[1], 1, __ATOMIC_SEQ_CST);
    slots[6 + __sync_fetch_and_add(&slots[2], 1)] = 1;
    const std::atomic_ref<int> highest(slots[3]), rarely(slots[4]);
    for (int seen = highest.load(); seen < item.X() && !highest.compare_exchange_weak(seen, item.X());) {
    }
    if (item.X() == 7) rarely.store(7);
    item.X() % 2 == 0 ? Bump(slots[5]) : static_cast<void>(slots.AtomicAdd(5, 1));
  }).GetResults(Shape{30}, counts);
  counts.resize(7);
  CHECK(counts == Ints{30, 30, 30, 29, 7, 30, 1});

  const SeqBrick mixed(
      [](Item item, ScatterStream<int> slots) { item.X() == 4 ? void(++slots[0]) : Bump(slots[0]); });
  CHECK(Thrown<KernelError>([&] { mixed.GetResults(Shape{9}, counts); }).Index() == 4);
}

TEST_CASE("A kernel that falls back to seq is not checked for races, unless seq was asked for") {
  int calls = 0;
  const auto kernel = [&calls](Item, ScatterStream<int> slots) { slots[0] += ++calls; };
  Ints sum(1);
  CHECK(GpuBrick(kernel).GetResults(Shape{4}, sum).provider == "seq");
  CHECK(sum[0] == 10);
  CHECK_THROWS_AS(GpuBrick(kernel, {.provider = "seq"}).GetResults(Shape{4}, sum), KernelError);
}

}  // namespace
}  // namespace pbricks::test
