#pragma once

#include <cstdint>
#include <string>

#include "pbricks/detail/reports.hpp"

namespace pbricks::runtime {

/// What a launch has done so far. The boundary turns it into the caller's Report, whose fields these are.
struct Counters {
  std::string provider;
  std::string fallback_reason;
  int tasks = 0;
  int compilations = 0;
  std::int64_t bytes_to_device = 0;
  std::int64_t bytes_from_device = 0;
  double compile_seconds = 0;
  double transfer_seconds = 0;
  double kernel_seconds = 0;
};

using detail::AddCounts;

/// Adds the counts, and the providers and the reason for a fallback that `total` does not have yet.
inline void AddCounters(Counters& total, const Counters& part) {
  AddCounts(total, part);
  detail::AddProviders(total.provider, part.provider);
  detail::AddReason(total.fallback_reason, part.fallback_reason);
}

}  // namespace pbricks::runtime
