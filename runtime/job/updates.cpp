#include "runtime/job/updates.hpp"

#include <atomic>

#include "ir/builder.hpp"
#include "pbricks/detail/descriptor.hpp"
#include "runtime/support/floating_point.hpp"

namespace pbricks::runtime {
namespace {

template <class T>
void JoinAtomically(detail::Combiner combiner, std::byte* slot, T value) {
  const std::atomic_ref<T> shared(*reinterpret_cast<T*>(slot));
  T old = shared.load(std::memory_order_relaxed);
  while (!shared.compare_exchange_weak(old, detail::Join(combiner, old, value), std::memory_order_relaxed)) {
  }
}

template <class T>
void JoinAs(const ir::Update& update, std::byte* running, const std::byte* copy, std::int64_t bytes,
            bool atomically) {
  const ir::Bits untouched = ir::Identity(update.combiner, update.type);
  const auto join_by = [&](auto combiner) {
    for (std::int64_t at = 0; at < bytes; at += sizeof(T)) {
      if (detail::LoadUnaligned<detail::BitsOf<T>>(copy + at) == untouched) continue;
      const T value = detail::LoadUnaligned<T>(copy + at);
      if (atomically) {
        JoinAtomically(combiner, running + at, value);
      } else {
        detail::StoreUnaligned(running + at,
                               detail::Join(combiner, detail::LoadUnaligned<T>(running + at), value));
      }
    }
  };
  // Sums are common enough for a loop of their own.
  if (update.combiner == ir::Combiner::kAdd)
    return join_by(std::integral_constant<detail::Combiner, detail::Combiner::kAdd>());
  join_by(static_cast<detail::Combiner>(update.combiner));
}

}  // namespace

void JoinUpdates(const ir::Update& update, std::byte* running, const std::byte* copy, std::int64_t bytes,
                 bool atomically) {
  const DefaultFloatingPoint environment;
  const bool is_signed = update.combiner == ir::Combiner::kMin || update.combiner == ir::Combiner::kMax;
  auto* join = is_signed ? JoinAs<std::int64_t> : JoinAs<std::uint64_t>;
  if (update.type == ir::Type::kI32) join = is_signed ? JoinAs<std::int32_t> : JoinAs<std::uint32_t>;
  if (ir::IsFloat(update.type)) join = update.type == ir::Type::kF32 ? JoinAs<float> : JoinAs<double>;
  join(update, running, copy, bytes, atomically);
}

}  // namespace pbricks::runtime
