// Guesses at how long a job takes, from its IR and typical hardware.
#pragma once

#include <cstdint>

#include "runtime/job.hpp"

namespace pbricks::runtime {

/// The ways to run a kernel, by rising overhead.
enum class Way : std::uint8_t {
  kInline,  ///< The host compiler's code on the calling thread.
  kNative,
  kCpu,
  kDevice,
};

/// The time of a launch that does nothing.
double OverheadSeconds(Way way);

/// The time that the job's box adds to that, with its data in place. It needs the IR.
double WorkSeconds(const Job& job, Way way);

/// Between the host and a device.
double TransferSeconds(std::int64_t bytes);

/// The bytes of host memory that a device would copy for the job.
std::int64_t BorrowedBytes(const Job& job);

}  // namespace pbricks::runtime
