#pragma once

#include <span>
#include <string>
#include <vector>

struct Table {
  std::vector<std::vector<int>> rows;
  std::vector<int> sums;
  std::span<const int> scale;
  int total = 0;
};

/// Gives the provider that ran it.
std::string SumRows(Table& table);
