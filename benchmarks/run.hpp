#pragma once

#include <string>
#include <vector>

#include "benchmarks/bench.hpp"

namespace benchmark {

struct Request {
  std::vector<std::string> rows;       ///< Shell patterns, or "everyday"; none means all.
  std::vector<std::string> providers;  ///< None means cpu, and cuda if there is such a device.
  std::string json;
  bool list = false;
  Settings settings;  ///< Mode::kFirstLaunch prints only the median, in milliseconds.
};

/// False if a result was wrong or a row could not run. A missed target is only reported.
bool Run(const Request& request);

}  // namespace benchmark
