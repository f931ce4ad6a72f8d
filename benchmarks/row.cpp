#include "benchmarks/row.hpp"

namespace benchmark {
namespace {

std::vector<Row>& Registry() {
  static std::vector<Row> rows;
  return rows;
}

}  // namespace

bool AddRows(const std::vector<Row>& rows) {
  Registry().insert(Registry().end(), rows.begin(), rows.end());
  return true;
}

const std::vector<Row>& Rows() { return Registry(); }

}  // namespace benchmark
