// Built by the project's own compiler, so its own loop runs native code.
#include <cstdio>
#include <pbricks/pbricks.hpp>

#include "loop.hpp"

int main() {
  const int scale = 2;
  Table table{{{1, 2}, {}, {3, 4}}, {0, 0, 0}, {&scale, 1}};
  const std::string own =
      pbricks::ForEach({.provider = "cpu"}, 3, [&](int row) { table.sums[row] = row; }).provider;
  const std::string compiled = SumRows(table);
  std::printf("%s %s %d %d\n", own.c_str(), compiled.c_str(), table.sums[2], table.total);
}
