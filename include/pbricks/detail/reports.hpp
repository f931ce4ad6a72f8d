// Adding up the reports of the launches that make one call.
#pragma once

#include <string>

#include "pbricks/options.hpp"

namespace pbricks::detail {
inline namespace abi2 {

/// Adds the counts and times of `part`. Both are a Report, or have its fields.
template <class Total, class Part>
void AddCounts(Total& total, const Part& part) {
  total.tasks += part.tasks;
  total.compilations += part.compilations;
  total.bytes_to_device += part.bytes_to_device;
  total.bytes_from_device += part.bytes_from_device;
  total.compile_seconds += part.compile_seconds;
  total.transfer_seconds += part.transfer_seconds;
  total.kernel_seconds += part.kernel_seconds;
}

/// Adds each name of "cuda+cpu" that `total` does not have yet.
inline void AddProviders(std::string& total, const std::string& names) {
  if (total.empty()) total = names;
  for (std::size_t begin = 0, end = 0; begin < names.size() && total != names; begin = end + 1) {
    end = (names + '+').find('+', begin);
    const std::string name = '+' + names.substr(begin, end - begin);
    if (('+' + total + '+').find(name + '+') == std::string::npos) total += name;
  }
}

inline void AddReason(std::string& total, const std::string& reason) {
  if (total.find(reason) == std::string::npos) total += (total.empty() ? "" : ". Also: ") + reason;
}

/// For an algorithm's launches, of which an empty one only forecasts the provider.
template <class AnyReport>
void AddReport(AnyReport& total, const AnyReport& part) {
  if (total.tasks == 0) total.provider.clear();
  if (total.tasks == 0 || part.tasks > 0) AddProviders(total.provider, part.provider);
  AddReason(total.fallback_reason, part.fallback_reason);
  AddCounts(total, part);
}

template <class AnyReport>
bool RanOnHost(const AnyReport& report) {
  return report.provider == "cpu" || report.provider == "cpu:0" || report.provider == "native" ||
         report.provider == "seq";
}

}  // namespace abi2
}  // namespace pbricks::detail
