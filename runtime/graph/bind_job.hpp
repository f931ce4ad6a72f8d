#pragma once

#include "runtime/graph/brick.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The job of a kernel brick. Throws ArgumentError, and touches no data. Data that is given only as a
/// shape gets no memory.
Job BindJob(const Brick& brick, const detail::Argument* arguments);

}  // namespace pbricks::runtime
