#include "runtime/cluster/merger.hpp"

#include "ir/builder.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/updates.hpp"

namespace pbricks::runtime {

std::optional<Merger> Merger::Of(const Job& job, int parameter) {
  if (!job.kernel->GetUsage().parameters[parameter].atomics) return std::nullopt;
  const std::optional<ir::Update> update = ir::FindSoleUpdates(job.kernel->Ir())[parameter];
  return update ? std::optional(Merger{update->combiner, update->type}) : std::nullopt;
}

void Merger::Prepare(const Window& window, ByteRange range) const {
  const ir::Bits identity = ir::Identity(combiner, type);
  if (identity != 0) window.Fill(&identity, ir::ByteWidth(type), range);
}

void Merger::Join(std::byte* running, const std::byte* values, std::int64_t bytes) const {
  JoinUpdates({combiner, type}, running, values, bytes);
}

}  // namespace pbricks::runtime
