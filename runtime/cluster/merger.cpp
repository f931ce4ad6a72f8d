#include "runtime/cluster/merger.hpp"

#include "ir/builder.hpp"
#include "pbricks/detail/descriptor.hpp"
#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {
namespace {

using enum ir::Combiner;

/// Calls `action` with a zero of the type that the atomic works in.
template <class Action>
void WithType(const Merger& merger, const Action& action) {
  if (merger.type == ir::Type::kF32) return action(float{});
  if (merger.type == ir::Type::kF64) return action(double{});
  const bool is_signed = merger.combiner == kMin || merger.combiner == kMax;
  if (merger.type == ir::Type::kI32) return is_signed ? action(std::int32_t{}) : action(std::uint32_t{});
  return is_signed ? action(std::int64_t{}) : action(std::uint64_t{});
}

}  // namespace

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
  WithType(*this, [&]<class T>(T /*zero*/) {
    for (std::int64_t at = 0; at < bytes; at += sizeof(T)) {
      detail::StoreUnaligned(running + at, detail::Join(static_cast<detail::Combiner>(combiner),
                                                        detail::LoadUnaligned<T>(running + at),
                                                        detail::LoadUnaligned<T>(values + at)));
    }
  });
}

}  // namespace pbricks::runtime
