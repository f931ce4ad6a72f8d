#pragma once

#include "runtime/mesh/mesh.hpp"

namespace pbricks::runtime {

/// RunJob for a mesh that is too large for a device, or that several places share.
Outcome RunInParts(Job& job, const Mesh& mesh, const ir::Box& box, Route& route, Counters& counters);

}  // namespace pbricks::runtime
