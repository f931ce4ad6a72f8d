#include "runtime/job/effort.hpp"

#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {

Effort EffortOf(const Job& job, const ir::Box& box) {
  std::int64_t bytes = 0;
  for (const Operand& operand : job.operands) {
    if (operand.IsData() && operand.bytes > 0) bytes += operand.info->element_size;
  }
  const auto elements = static_cast<double>(box.Size());
  return {elements * job.kernel->GetUsage().cost, elements * static_cast<double>(bytes)};
}

std::int64_t BorrowedBytes(const Job& job) {
  std::int64_t bytes = 0;
  for (const Operand& operand : job.operands) {
    if (operand.IsData() && operand.host != nullptr) bytes += operand.bytes;
  }
  return bytes;
}

}  // namespace pbricks::runtime
