#pragma once

#include <string>
#include <vector>

namespace benchmark {

struct Request {
  std::vector<std::string> rows;       ///< Shell patterns; none means all.
  std::vector<std::string> providers;  ///< None means cpu, and cuda if there is such a device.
  std::string json;
  bool quick = false, check = false, list = false;
  bool first_launch = false;  ///< Prints only the median, in milliseconds. The compile-time row asks for it.
};

/// False if a result was wrong or a row could not run. A missed target is only reported.
bool Run(const Request& request);

}  // namespace benchmark
