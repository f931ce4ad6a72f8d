#pragma once

#include "runtime/schedule/scheduler.hpp"

namespace pbricks::runtime {

/// Runs a job that takes more than its one kernel, as a job over a mesh does. RunJob and MakeJobWork hand
/// such a job to its script, which comes back to them with plain ones.
class Script {
 public:
  Script() = default;
  Script(const Script&) = default;
  Script& operator=(const Script&) = default;
  virtual ~Script() = default;

  virtual Outcome Run(Job& job, const ir::Box& box, Route& route, Counters& counters, Join join) const = 0;
  virtual std::unique_ptr<Work> MakeWork(Job job, Route route) const = 0;
};

}  // namespace pbricks::runtime
