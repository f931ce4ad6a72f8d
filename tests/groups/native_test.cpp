// What only the host compiler's code can do, and what only SeqBrick looks for.
#include <memory>
#include <stdexcept>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

constexpr Groups kTwoGroups{Shape{2}, Shape{64}};

template <class Kernel, class... Arguments>
KernelError ErrorOf(const Kernel& kernel, Arguments&&... arguments) {
  return Thrown<KernelError>([&] { SeqBrick(kernel).GetResults(kTwoGroups, arguments...); });
}

TEST_CASE("A missing barrier is a race") {
  const auto kernel = [](GroupItem item, GroupArray<int> tile, OutputStream<int> out, bool first,
                         bool second) {
    tile[item.LocalIndex()] = item.X() + 1;
    if (first) item.Barrier();
    out.Write(tile[63 - item.LocalIndex()]);
    if (second) item.Barrier();
    tile[item.LocalIndex()] = 0;
  };
  std::vector<int> out(128);
  for (const bool first : {false, true}) {
    const KernelError error = ErrorOf(kernel, Shape{64}, out, first, !first);
    CHECK(error.Index() == 32);
    CHECK(Contains(error.what(), "which element 31"));
    CHECK(Contains(error.what(), "a race; put a barrier"));
  }
  CHECK_NOTHROW(SeqBrick(kernel).GetResults(kTwoGroups, Shape{64}, out, true, true));
  CHECK_NOTHROW(
      SeqBrick(kernel, {.check_races = false}).GetResults(kTwoGroups, Shape{64}, out, false, false));
}

TEST_CASE("A barrier does not order two groups") {
  std::vector<int> slot(1);
  const KernelError error = ErrorOf(
      [](GroupItem item, ScatterStream<int> shared) {
        if (item.Index() == 3) shared[0] = 1;
        item.Barrier();
        if (item.LocalIndex() == 5) ++shared[0];
      },
      slot);
  CHECK(error.Index() == 69);
  CHECK(Contains(error.what(), "a race"));
}

TEST_CASE("A shuffle is no barrier, and an item does not race with itself across one") {
  const auto kernel = [](GroupItem item, GroupArray<int> tile, int other) {
    tile[item.LocalIndex()] = 1;
    const int value = item.SubGroup().ShuffleUp(1, 1);
    tile[item.LocalIndex() ^ other] += value;
  };
  CHECK_NOTHROW(SeqBrick(kernel).GetResults(kTwoGroups, Shape{64}, 0));
  CHECK(Contains(ErrorOf(kernel, Shape{64}, 1).what(), "a race"));
}

TEST_CASE("Items that wait at different places are named") {
  const KernelError apart = ErrorOf([](GroupItem item) {
    if (item.LocalIndex() < 40) {
      item.Barrier();
    } else {
      item.Sum(1);
    }
  });
  CHECK(apart.Index() == 40);
  CHECK(Contains(apart.what(), "native_test.cpp"));
  CHECK(Contains(apart.what(), "went on to line"));
  const KernelError alone = ErrorOf([](GroupItem item) {
    if (item.LocalIndex() != 0) item.SubGroup().Ballot(true);
  });
  CHECK(alone.Index() == 0);
  CHECK(Contains(alone.what(), "whole sub-group"));
}

TEST_CASE("An exception unwinds the items that wait") {
  const auto token = std::make_shared<int>();
  const KernelError error = ErrorOf([&](GroupItem item) {
    const std::vector<std::shared_ptr<int>> held{token};
    item.Barrier();
    if (item.Index() == 70) throw std::runtime_error("no luck");
    item.Barrier();
  });
  CHECK(error.Index() == 70);
  CHECK(Contains(error.what(), "no luck"));
  CHECK(token.use_count() == 1);
}

TEST_CASE("A noexcept kernel faults while others wait") {
  const KernelError error = ErrorOf(
      [](GroupItem item, GroupArray<int> tile) noexcept {
        item.Barrier();
        tile[item.LocalIndex()] = 1;
        item.Barrier();
      },
      Shape{50});
  CHECK(error.Index() == 50);
}

TEST_CASE("Each item handles its own exception across a barrier") {
  std::vector<int> out(128);
  SeqBrick([](GroupItem item, OutputStream<int> o) {
    try {
      throw std::runtime_error(std::to_string(item.X()));
    } catch (const std::exception&) {
      item.Barrier();
      o.Write(std::stoi(Thrown<std::runtime_error>([] { throw; }).what()));
    }
  }).GetResults(kTwoGroups, out);
  REQUIRE(out == Iota(128));
}

}  // namespace
}  // namespace pbricks::test
