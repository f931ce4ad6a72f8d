// The language's own atomics, on the elements of a stream.
#include <algorithm>
#include <atomic>
#include <cstdint>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

constexpr int kCount = 3001;

TEST_CASE("atomic_ref takes every order") {
  std::vector<int> words = {0, 0, 0, -1, 0, 0};
  std::vector<double> reals(2);
  Strict([](Item item, ScatterStream<int> w, ScatterStream<double> r) {
    ++std::atomic_ref(w[0]);
    std::atomic_ref(w[1]).fetch_sub(2, std::memory_order_acq_rel);
    std::atomic_ref(w[2]).fetch_or(1 << item.X() % 20, std::memory_order_release);
    std::atomic_ref(w[3]).fetch_and(~(1 << item.X() % 4), std::memory_order_acquire);
    std::atomic_ref(w[4]).store(7);
    const std::atomic_ref highest(w[5]);
    for (int seen = highest.load(); seen < item.X() && !highest.compare_exchange_weak(seen, item.X());) {
    }
    std::atomic_ref(r[item.X() % 2]) += 0.5;
  }).GetResults(Shape{kCount}, words, reals);
  CHECK(words == std::vector{kCount, -2 * kCount, (1 << 20) - 1, -16, 7, kCount - 1});
  CHECK(reals == std::vector{750.5, 750.0});
}

TEST_CASE("the compiler's atomic builtins are the same") {
  std::vector<std::int64_t> words(3);
  std::vector<float> highest(1);
  Strict([](Item item, ScatterStream<std::int64_t> w, ScatterStream<float> h) {
    __sync_fetch_and_add(&w[0], item.X());
    __atomic_fetch_nand(&w[1], -1, __ATOMIC_SEQ_CST);
    __sync_bool_compare_and_swap(&w[2], 0, 5);
    __atomic_fetch_max(&h[0], 0.5F * static_cast<float>(item.X()), __ATOMIC_RELAXED);
  }).GetResults(Shape{kCount}, words, highest);
  CHECK(words == std::vector<std::int64_t>{kCount * (kCount - 1) / 2, -1, 5});
  CHECK(highest[0] == 1500);
}

TEST_CASE("the element that arrives last sees what the others wrote") {
  std::vector<int> parts(kCount);
  std::vector<int> state(2);
  Strict([](Item item, ScatterStream<int> p, ScatterStream<int> s) {
    p[item.X()] = item.X();
    if (std::atomic_ref(s[0]).fetch_add(1) != kCount - 1) return;
    for (const int part : p) s[1] += part;
  }).GetResults(Shape{kCount}, parts, state);
  CHECK(state[1] == kCount * (kCount - 1) / 2);
}

TEST_CASE("loops that draw tickets or probe a table do not wait") {
  std::vector<int> next(1);
  std::vector<int> table(512);
  Strict([](Item /*item*/, ScatterStream<int> n, ScatterStream<int> t) {
    for (int ticket = 0; (ticket = std::atomic_ref(n[0])++) < 500;) {
      for (int slot = ticket * 7 % 64, empty = 0;
           !std::atomic_ref(t[slot]).compare_exchange_strong(empty, ticket + 1); ++slot)
        empty = 0;
    }
  }).GetResults(Shape{40}, next, table);
  std::ranges::sort(table);
  CHECK(std::vector(table.begin() + 12, table.end()) == Iota(500, 1));
}

TEST_CASE("a search that polls a flag does not wait") {
  std::vector<int> found(1);
  Strict([](Item item, ScatterStream<int> f) {
    const std::atomic_ref flag(f[0]);
    for (int k = item.X(); k < 5000 && flag.load() == 0; k += item.Width()) {
      if (k * k == 1'522'756) flag.store(k);
    }
  }).GetResults(Shape{50}, found);
  CHECK(found[0] == 1234);
}

TEST_CASE("a kernel that takes a lock runs on the host") {
  const auto check = [](auto lock) {
    std::vector<int> state(2);
    const Report report = GpuBrick([lock](Item /*item*/, ScatterStream<int> s) {
                            lock(std::atomic_ref(s[0]));
                            ++s[1];
                            std::atomic_ref(s[0]).store(0, std::memory_order_release);
                          }).GetResults(Shape{200}, state);
    CHECK(report.provider == "native");
    CHECK(Contains(report.fallback_reason, "wait for another element"));
    CHECK(state[1] == 200);
  };
  check([](std::atomic_ref<int> flag) {
    while (flag.exchange(1, std::memory_order_acquire) != 0) {
    }
  });
  check([](std::atomic_ref<int> flag) {
    for (int free = 0; !flag.compare_exchange_weak(free, 1);) free = 0;
  });
}

}  // namespace
}  // namespace pbricks::test
