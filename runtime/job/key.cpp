#include "runtime/job/key.hpp"

#include <algorithm>

#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {

LaunchKey KeyOf(const Job& job, const ir::Box& box, const Accelerator* device) {
  LaunchKey key;
  LaunchKey::Flags& flags = key.flags;
  flags.math = job.settings.math;
  flags.check_bounds = job.settings.check_bounds;
  // Where the order of a sum matters, an address must not decide it.
  flags.aligned = device != nullptr || !job.kernel->IsOrderSensitive();
  flags.gapped = job.group_item < 0 && !job.IsConsecutive(box);
  flags.short_rows = job.domain.rank > 1 && job.domain.lengths[0] <= ir::Facts::kShortRow;
  flags.stack_limit = job.settings.recursion_depth;
  key.domain = job.domain;
  std::int64_t largest = job.domain.Size();
  for (const Operand& operand : job.operands) {
    key.shapes.push_back(operand.extents);
    if (!operand.IsData()) continue;
    const std::byte* given = device != nullptr ? operand.foreign : operand.host;
    flags.aligned =
        flags.aligned && reinterpret_cast<std::uintptr_t>(given) % 16 == 0 && operand.origin % 16 == 0;
    flags.aliased = flags.aliased || operand.twin >= 0 || operand.captured == Captured::kUnbounded;
    flags.borrowed = flags.borrowed || (device != nullptr && operand.foreign != nullptr);
    largest = std::max(largest, operand.extents.Size());
  }
  // Each flag that changes costs a compilation, so these are set only where they matter.
  const ir::Usage& usage = job.kernel->GetUsage();
  if (device != nullptr && !job.kernel->IsOrderSensitive()) {
    flags.broad = (usage.has_long_loops || usage.has_neighbors) &&
                  std::min(job.domain.lengths[0], job.domain.lengths[1]) >= ir::Facts::kRoomy;
    flags.deep = usage.has_long_loops && largest / ir::Facts::kRoomy >= job.domain.Size();
  }
  // Below 2^27, a few times a position still fits an int.
  flags.size_bits = largest >> 27 == 0 ? 27 : largest >> 31 == 0 ? 31 : 63;
  for (const ir::HostValue& value : usage.steering_values) key.values.push_back(ReadValue(job, value));
  return key;
}

ir::Bits ReadValue(const Job& job, const ir::HostValue& value) {
  const ir::Object& object = job.kernel->Ir().objects[value.object];
  ir::Bits bits = 0;
  job.ReadHost(object.parameter, object.path, value.offset, ir::ByteWidth(value.type), &bits);
  return bits;
}

}  // namespace pbricks::runtime
