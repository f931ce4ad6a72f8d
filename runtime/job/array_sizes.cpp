#include "runtime/job/array_sizes.hpp"

#include "ir/passes/array_sizes.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/key.hpp"

namespace pbricks::runtime {

void SizeArrays(Job& job) {
  if (job.kernel == nullptr || !job.kernel->HasVariableArrays()) return;
  ir::Facts facts{.shapes = {{ir::kDomain, job.domain}}};
  for (int parameter = 0; parameter < std::ssize(job.operands); ++parameter)
    facts.shapes[parameter] = job.operands[parameter].extents;
  for (const ir::HostValue& value : job.kernel->ValuesBehindLengths())
    facts.values[value] = ReadValue(job, value);
  job.kernel = &job.kernel->Sized(facts);
}

}  // namespace pbricks::runtime
