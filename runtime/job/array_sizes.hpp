#pragma once

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// If the kernel has local arrays of variable length, gives the job a kernel in which they are large enough
/// for its shapes and host values, or one that needs the host.
void SizeArrays(Job& job);

}  // namespace pbricks::runtime
