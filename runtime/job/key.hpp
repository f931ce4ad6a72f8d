#pragma once

#include "runtime/jit/launch_key.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// For the code that runs a box, or pieces of it, on a device, or on the CPU if that is null.
LaunchKey KeyOf(const Job& job, const ir::Box& box, const Accelerator* device);

/// The present bits of a scalar that the kernel reads from the host.
ir::Bits ReadValue(const Job& job, const ir::HostValue& value);

}  // namespace pbricks::runtime
