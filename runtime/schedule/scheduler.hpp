#pragma once

#include "runtime/job/outcome.hpp"
#include "runtime/order/operation.hpp"
#include "runtime/schedule/route.hpp"

namespace pbricks::runtime {

/// Where a job's reductions are joined into their targets.
enum class Join : std::uint8_t {
  kOnHost,    ///< By the caller, from the Outcome. Any part of a larger launch needs this.
  kInPlace,   ///< On a device, if it has the targets already.
  kOnDevice,  ///< On a device, so that the next such launch can be queued.
};

/// Divides a box of a job among the stops of a route, runs it and waits. The box is any part of the
/// domain, in whole groups. The job's turn must have come: see
/// Operation. Until the first write, it falls back from a device that fails or has no room.
Outcome RunJob(Job& job, const ir::Box& box, Route& route, Counters& counters, Join join = Join::kOnHost);

/// RunJob on the route's box, then Outcome::Conclude.
void Execute(Job& job, Route& route, Counters& counters, Join join = Join::kInPlace);

/// Gives borrowed device memory the results that were written elsewhere.
void ReturnForeignResults(const Job& job, Counters& counters);

/// Makes read-only data a copy of what it holds now.
void TakeCopy(const Job& job, Operand& operand, Counters& counters);

/// Gives each input that a written operand would change a copy of its own.
void CopyOverlaps(Job& job, bool in_place_is_safe, Counters& counters);

/// The storages that order a job among others.
Uses UsesOf(const Job& job);

}  // namespace pbricks::runtime
