// Launches whose Item is given a Box.
#pragma once

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// False if no argument is a Box. Otherwise it gives the job its domain, and lets its InputStreams and
/// OutputStreams keep their own shapes. Throws an ArgumentError unless they contain the box.
bool BindBox(Job& job, const detail::Argument* arguments);

/// The part of a bound job's domain that its arguments ask for.
ir::Box BoxOf(const Job& job, const detail::Argument* arguments);

}  // namespace pbricks::runtime
