#pragma once

#include "runtime/jit/host_map.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// Finds a lowered job's host objects. Where the launch would read memory that is not there, it gives the
/// job a copy with zeros in the gaps, which no element of a correct program will see.
HostAddresses LocateHostObjects(Job& job);

}  // namespace pbricks::runtime
