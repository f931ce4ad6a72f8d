// What `seq` finds through pointers.
#include <atomic>

#include "tests/loops/support.hpp"

namespace pbricks::test {
namespace {

template <class Domain, class Body>
void InOrder(const Domain& domain, const Body& body) {
  ForEach({.provider = "seq"}, domain, body);
}

void BumpNext(int* slot) { ++slot[1]; }

TEST_CASE("seq reports the second element of a race") {
  Ints cells(40);
  int count = 0;
  const auto race = [&](const auto& body) {
    return RequireError<KernelError>("race", [&] { InOrder(30, body); }).Index();
  };
  CHECK(race([p = cells.data()](int i) { p[i] = p[i + 1] + 1; }) == 1);
  CHECK(race([&](int i) { cells[i / 4 * 4] = i; }) == 1);
  CHECK(race([&](int i) { count += i % 10 == 9 ? 1 : 0; }) == 0);
  CHECK(race([&](int i) {
          if (i % 10 == 9) ++count;
        }) == 19);
  std::vector<Ints> rows(30, Ints(1));
  CHECK(race([&](int i) { ++rows[std::min(i, 20)][0]; }) == 21);
}

TEST_CASE("seq reports a change to a value that other elements read under another name") {
  Ints cells(30, 2);
  const Ints zeros(30);
  int* first = cells.data();
  const int& pivot = cells[4];
  const auto race = [&](const auto& body) {
    return RequireError<KernelError>("race", [&] { InOrder(30, body); }).Index();
  };
  CHECK(race([=](int i) { first[i] *= first[0]; }) == 1);
  CHECK(race([&](int i) { cells[i] += pivot; }) == 4);
  const auto changes_limit = [&](int i) {
    for (int k = 0; k < pivot; ++k)
      if (i == 7) first[4 + zeros[i]] = 9;
  };
  CHECK(race(changes_limit) == 7);
  CHECK_NOTHROW(InOrder(4, [&](int i) { cells[i] += pivot; }));
}

TEST_CASE("seq accepts flags, atomics and neighbouring bytes") {
  std::vector<char> bytes(64);
  bool flag = false;
  int count = 0;
  int last = 0;
  InOrder(64, [&](int i) {
    bytes[i] = static_cast<char>(bytes[i] + i);
    if (i % 2 == 1) flag = true;
    std::atomic_ref(count).fetch_add(1, std::memory_order_relaxed);
    std::atomic_ref(last).store(i, std::memory_order_relaxed);
  });
  CHECK(std::tuple(bytes[63], flag, count, last) == std::tuple(63, true, 64, 63));
}

TEST_CASE("seq runs the elements before a bad index, and no others") {
  Ints cells(14);
  const auto error = RequireError<KernelError>("seq_test.cpp:" + std::to_string(__LINE__ + 1), [&] {
    InOrder(Shape{2, 3, 4}, [&](int k, int j, int i) { cells[(k * 3 + j) * 4 + i] += 1; });
  });
  CHECK(error.Index() == 14);
  CHECK(cells == Ints(14, 1));
}

TEST_CASE("seq follows a brick's pointers into its streams") {
  Ints memory(6);
  const SeqBrick own([](Item item, ScatterStream<int> cells) { BumpNext(&cells[item.X()]); });
  own.GetResults(Shape{5}, memory);
  CHECK(Thrown<KernelError>([&] { own.GetResults(Shape{5}, std::span(memory).first(5)); }).Index() == 4);
  CHECK(memory == Ints{0, 2, 2, 2, 2, 1});

  const auto shared = [](Item, ScatterStream<int> cells) { BumpNext(cells.data()); };
  RequireError<KernelError>("race", [&] { SeqBrick(shared).GetResults(Shape{5}, memory); });
  CHECK_NOTHROW(SeqBrick(shared, {.check_races = false}).GetResults(Shape{5}, memory));
}

}  // namespace
}  // namespace pbricks::test
