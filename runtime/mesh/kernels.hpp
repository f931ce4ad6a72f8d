// The kernels that the library derives for a job over a mesh. Each is made once in a process.
#pragma once

#include "runtime/mesh/mesh.hpp"

namespace pbricks::runtime {

/// False for an increment whose `+=` needs the host.
bool CanCompile(const Mapping& mapping);

/// The job's kernel after ir::ExpandRows. If an adder needs the host, so does this kernel, and it says why.
CachedKernel& StagedKernel(const Job& job, const ir::Rows& rows, const std::vector<Mapping>& mappings);

/// The mesh's original kernel, in which the length of each row is a constant where the map has one arity.
CachedKernel& KernelWithArities(const Mesh& mesh);

/// A job without operands for ir::Collect, with the settings of `job`.
Job CollectJob(const Job& job, const Mapping& increment);

/// Jobs for ir::AddInOrder and, if that pays, ir::AddAtOnce. The operands of those structs have no memory,
/// and shapes that serve any map.
Job AddInOrderJob(const Job& job, const Mapping& increment);
std::optional<Job> AddAtOnceJob(const Job& job, const Mesh& mesh);

/// The kernel of Collect::MakeRecomputing for the mapping at `place`, or null if that does not pay.
CachedKernel* RecomputingKernel(const Job& job, const Mesh& mesh, std::size_t place);

}  // namespace pbricks::runtime
