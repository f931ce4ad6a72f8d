#pragma once

#include "runtime/devices/selection.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The launch that a job is part of, as far as its captures depend on that.
struct Circumstances {
  ir::Box box;
  const Selection* selection = nullptr;
  bool is_auto = false;
  /// Other stages run between now and this one, or beside it.
  bool has_company = false;
  /// One of them may change a value that decides this one's addresses.
  bool has_reducing_company = false;
  /// The job is only to be checked for races.
  bool is_rehearsal = false;
};

/// Sets aside the kernel of a newly bound job, if it has captures, so that the job runs its native code.
void DeferCaptures(Job& job, const detail::StoredKernel& stored);

/// Binds the hidden parameters of a job whose captures were deferred, if it is to be compiled and the launch
/// allows it. For any job, it brings home the resident bytes that the host will touch.
void BindCaptures(Job& job, const Circumstances& launch, Counters& counters);

}  // namespace pbricks::runtime
