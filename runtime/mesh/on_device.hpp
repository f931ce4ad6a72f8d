// A mesh that lies whole on one device.
#pragma once

#include "runtime/mesh/mesh.hpp"

namespace pbricks::runtime {

/// The bytes that a job may hold on a device.
std::int64_t BudgetOn(const Job& job, const Accelerator& device);

/// True if the route has one provider, and its first device has room for the job with its maps and slots.
bool FitsFirstDevice(const Job& job, const Mesh& mesh, const Route& route);

/// RunJob for all the rows of the maps, on the route's one device.
Outcome RunOnDevice(const Job& job, const Mesh& mesh, const Route& route, Counters& counters, Join join);

/// MakeJobWork for a job over a mesh. It can be queued when each of its kernels can.
std::unique_ptr<Work> MakeMeshWork(Job job, Route route);

}  // namespace pbricks::runtime
