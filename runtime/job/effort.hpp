#pragma once

#include "runtime/job/job.hpp"
#include "runtime/support/estimates.hpp"

namespace pbricks::runtime {

/// Of the elements in a box. It needs the IR.
Effort EffortOf(const Job& job, const ir::Box& box);

/// The bytes of host memory that a device would copy for the job.
std::int64_t BorrowedBytes(const Job& job);

}  // namespace pbricks::runtime
