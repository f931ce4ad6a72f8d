// Sorts random numbers with a bitonic network, and again with pb::Sort.
#include "bitonic_sort.hpp"

#include <algorithm>
#include <cstdio>
#include <pbricks/algorithms.hpp>
#include <random>

#include "support/arguments.hpp"

namespace pb = pbricks;

int main(int argc, char** argv) try {
  const int count =
      Arguments(argc, argv, 0, 1, "bitonic_sort [COUNT]").Number(1, 1'000'000, 0, 2'000'000'000);
  pb::Stream<int> keys(pb::Shape{count});
  std::ranges::generate(keys.Edit(),
                        [random = std::mt19937()]() mutable { return static_cast<int>(random()); });
  pb::Stream<int> copy = keys.Clone();

  const int stages = bitonic::Sort(keys);
  const pb::Report report = pb::Sort(copy);

  const bool same = std::ranges::equal(keys.Read(), copy.Read());
  std::printf("%d keys in %d stages on %s: %s pb::Sort\n", count, stages, report.provider.c_str(),
              same ? "the same as" : "DIFFERENT from");
  return same ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bitonic_sort: %s\n", error.what());
  return 1;
}
