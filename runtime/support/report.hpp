#pragma once

#include "pbricks/options.hpp"

namespace pbricks::runtime {

/// Adds the counts and times of `part`.
inline void AddCounts(Report& total, const Report& part) {
  total.tasks += part.tasks;
  total.compilations += part.compilations;
  total.bytes_to_device += part.bytes_to_device;
  total.bytes_from_device += part.bytes_from_device;
  total.compile_seconds += part.compile_seconds;
  total.transfer_seconds += part.transfer_seconds;
  total.kernel_seconds += part.kernel_seconds;
}

/// Also adds the providers and the reason for a fallback that `total` does not have yet.
void AddReport(Report& total, const Report& part);

}  // namespace pbricks::runtime
