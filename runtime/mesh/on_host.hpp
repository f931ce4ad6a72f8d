#pragma once

#include "runtime/mesh/mesh.hpp"

namespace pbricks::runtime {

/// RunJob for a route that is the host alone: `cpu`, `native` or `seq`.
Outcome RunOnHost(Job& job, const Mesh& mesh, const ir::Box& box, const Route& route, Counters& counters);

/// How many sources are never parted: a group, or one.
inline std::int64_t UnitOf(const Job& job) {
  return job.group_item >= 0 ? job.operands[job.group_item].extents.Size() : 1;
}

}  // namespace pbricks::runtime
