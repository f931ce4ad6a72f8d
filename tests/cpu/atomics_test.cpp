// Atomics take no lock where one thread runs them, or where each thread has a copy of the table.
#include <cmath>
#include <thread>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

TEST_CASE("Copies of a table add up, and leave the slots that nobody named") {
  const auto tally = [](Item item, ScatterStream<float> sums, ScatterStream<int> lowest) {
    sums.AtomicAdd(item.X() % 1000 * 5, 1);
    lowest.AtomicMin(item.X() % 7, 5 - item.X());
  };
  // From one thread, over locks, to copies.
  for (const int count : {7000, 700'000}) {
    for (const int slots : {5000, 5'000'000}) {
      CAPTURE(count, slots);
      std::vector<float> sums(slots, -0.0F);
      std::vector<int> lowest(9, 77);
      Strict(tally).GetResults(Shape{count}, sums, lowest);
      int wrong = 0;
      for (int slot = 0; slot < 5000; ++slot)
        wrong += slot % 5 == 0 ? 1000 * sums[slot] != count : !std::signbit(sums[slot]);
      CHECK(wrong == 0);
      CHECK(lowest[6] == 5 - (count - 1));
      CHECK(lowest[7] == 77);
    }
  }
}

TEST_CASE("Rows that are added to the rows of a table lose no term, and name the first bad index") {
  const auto add_row = [](InputStream<int> label, GatherStream<int> rows, ScatterStream<int> sums) {
    for (int k = 0; k < rows.Width(); ++k)
      sums.AtomicAdd(label.Current() * rows.Width() + k, rows(label.X(), k));
  };
  constexpr int kRows = 40'000, kLabels = 7;
  for (const int width : {16, 37}) {
    Stream<int> labels(Shape{kRows}), rows(Shape{kRows, width});
    std::vector<int> sums(kLabels * width), expected = sums;
    for (int row = 0; row < kRows; ++row) labels.Edit()[row] = row * row % kLabels;
    for (int slot = 0; int& value : rows.Edit()) {
      expected[labels.Read()[slot / width] * width + slot % width] += value = slot % 101;
      ++slot;
    }
    Strict(add_row).GetResults(labels, rows, sums);
    CHECK(sums == expected);

    sums.resize(4 * width + 5);
    const auto message = [&](const auto& brick) {
      return std::string(Thrown<KernelError>([&] { brick.GetResults(labels, rows, sums); }).what());
    };
    CHECK(message(Strict(add_row)) == message(SeqBrick(add_row)));
  }
}

TEST_CASE("Threads may count into the same vector at the same time") {
  const auto brick = Strict([](Item item, ScatterStream<int> counts) { counts.AtomicAdd(item.X() % 2, 1); });
  std::vector<int> counts(2);
  const auto count = [&] {
    for (int launch = 0; launch < 300; ++launch)
      brick.GetResults(Shape{launch % 2 == 0 ? 2000 : 100'000}, counts);
  };
  std::thread other(count);
  count();
  other.join();
  CHECK(counts == std::vector(2, 150 * 102'000));
}

TEST_CASE("A pipe's link is zero where its producer writes nothing, whatever used the memory before") {
  const auto copy = Strict(
      [](InputStream<int> in, OutputStream<int> out) { out.Write(in.ElementAt(in.Width() - 1 - in.X())); });
  const auto odd_only = Strict([](InputStream<int> in, OutputStream<int> out) {
    if (in.X() % 2 == 1) out.Write(in.Current());
  });
  const std::vector<int> sevens(100'000, 7);
  std::vector<int> result(sevens.size());
  PipeBrick(copy, copy).GetResults(sevens, result);
  CHECK(result == sevens);
  PipeBrick(odd_only, copy).GetResults(sevens, result);
  CHECK(std::ranges::count(result, 0) == 50'000);
}

}  // namespace
}  // namespace pbricks::test
