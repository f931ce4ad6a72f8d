#pragma once

#include "runtime/execute/outcome.hpp"
#include "runtime/order/operation.hpp"
#include "runtime/route.hpp"

namespace pbricks::runtime {

/// Divides a job among the stops of its route, runs it and waits. The job's turn must have come: see
/// Operation. Until the first write, it falls back from a device that fails or has no room.
Outcome RunJob(Job& job, Route& route, Report& report);

/// RunJob, then Outcome::Conclude.
void Execute(Job& job, Route& route, Report& report);

/// Makes read-only data a copy of what it holds now.
void TakeCopy(const Job& job, Operand& operand, Report& report);

/// The storages that order a job among others.
Uses UsesOf(const Job& job);

}  // namespace pbricks::runtime
