#pragma once

#include <vector>

#include "codegen/program.hpp"

namespace pbricks::codegen {

bool HasGroups(const ir::Kernel& kernel);

/// The workload of a kernel with groups. Throws Unsupported if its group is unknown or too large.
Workload FindGroupWorkload(const ir::Kernel& kernel, const Target& target, const ir::Facts& facts);

/// The schedules worth timing, the likeliest first. They differ only in a CPU's lanes.
std::vector<Schedule> ProposeGroupSchedules(const ir::Kernel& kernel, const Target& target,
                                            const ir::Extents& group);

}  // namespace pbricks::codegen
