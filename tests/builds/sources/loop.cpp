// A loop over containers that the project's own compiler has laid out.
#include "loop.hpp"

#include <pbricks/pbricks.hpp>

std::string SumRows(Table& table) {
  const auto body = [&](int row, pbricks::Reduce<int> total) {
    for (const int value : table.rows[row]) table.sums[row] += table.scale[0] * value;
    total.Sum(table.sums[row]);
  };
  return pbricks::ForEach({.provider = "cpu"}, table.rows.size(), body, table.total).provider;
}
