#pragma once

#include <string>

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The message for an element that failed the check at `site` with `value`.
std::string DescribeFault(const Job& job, std::int64_t index, const ir::Site& site, std::int64_t value);

/// The message for an element that did `deed`, as in "threw an exception".
std::string DescribeFault(const Job& job, std::int64_t index, const ir::Location& location,
                          const std::string& deed);

std::string MixedReductionDeed(const Job& job, int parameter);

}  // namespace pbricks::runtime
