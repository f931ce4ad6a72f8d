#include "runtime/cluster/merger.hpp"

#include <limits>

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

template <class T>
T IdentityOf(ir::Combiner combiner) {
  using Limits = std::numeric_limits<T>;
  if (combiner == kMin || combiner == kUMin) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (combiner == kMax) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  return combiner == kAnd ? std::bit_cast<T>(~detail::BitsOf<T>{}) : static_cast<T>(combiner == kMul);
}

}  // namespace

std::optional<Merger> Merger::Of(const Job& job, int parameter) {
  const ir::ParameterUsage& usage = job.kernel->GetUsage().parameters[parameter];
  if (!usage.atomics || usage.loads || usage.stores) return std::nullopt;
  const ir::Kernel& kernel = job.kernel->Ir();
  std::vector<bool> used(kernel.registers.size());
  ir::Walk(kernel.body, [&](const ir::Instruction& instruction) {
    for (const ir::Reg operand : instruction.operands) used[operand] = true;
  });
  std::optional<Merger> found;
  const bool is_mixed = ir::Contains(kernel.body, [&](const ir::Instruction& access) {
    if (access.op != ir::Op::kAtomic && access.op != ir::Op::kCompareExchange) return false;
    const ir::Object& object = kernel.objects[access.a];
    if (object.kind != ir::ObjectKind::kStream || object.parameter != parameter) return false;
    if (access.op != ir::Op::kAtomic || used[access.Result()]) return true;
    const Merger merger{static_cast<ir::Combiner>(access.b), kernel.TypeOf(access.Result())};
    if (!found) found = merger;
    const int width = ir::ByteWidth(merger.type);
    return merger != *found || merger.combiner == kExchange || width < 4 ||
           kernel.parameters[parameter].element_size % width != 0;
  });
  return is_mixed ? std::nullopt : found;
}

void Merger::Prepare(const Window& window, ByteRange range) const {
  WithType(*this, [&]<class T>(T zero) {
    const T identity = IdentityOf<T>(combiner);
    if (identity != zero) window.Fill(&identity, sizeof(T), range);
  });
}

void Merger::Join(std::byte* running, const std::byte* values, std::int64_t bytes) const {
  WithType(*this, [&]<class T>(T /*zero*/) {
    const auto untouched = std::bit_cast<detail::BitsOf<T>>(IdentityOf<T>(combiner));
    for (std::int64_t at = 0; at < bytes; at += sizeof(T)) {
      // Adding zero would lose the sign of a zero.
      if (detail::LoadUnaligned<detail::BitsOf<T>>(values + at) == untouched) continue;
      detail::StoreUnaligned(running + at, detail::Join(static_cast<detail::Combiner>(combiner),
                                                        detail::LoadUnaligned<T>(running + at),
                                                        detail::LoadUnaligned<T>(values + at)));
    }
  });
}

}  // namespace pbricks::runtime
