#include "frontend/referents.hpp"

#include <numeric>

namespace pbricks::frontend {

Referent* Referents::Of(const Storage& storage) {
  const Referent root{{}, storage.variable != nullptr ? -1 : storage.object.parameter, storage.variable};
  Referent* referent = &referents_.try_emplace({{}, root.parameter, root.variable}, root).first->second;
  for (const std::int64_t step : storage.object.path) referent = Behind({referent, step});
  return referent;
}

Referent* Referents::Behind(const Spot& pointer) {
  const Referent referent{pointer, pointer.referent->parameter, pointer.referent->variable};
  return &referents_.try_emplace({pointer, -1, nullptr}, referent).first->second;
}

void Referents::AddContainer(const Spot& pointer, const Container& container) {
  answers_.clear();
  for (auto& [spot, known] : containers_) {
    if (spot != pointer || known.kind != container.kind) continue;
    // The members of a union may differ. A vector's length is in bytes, and a span's in elements.
    known.element_size = known.kind == ir::CaptureKind::kVector
                             ? std::gcd(known.element_size, container.element_size)
                             : std::max(known.element_size, container.element_size);
    return;
  }
  containers_.emplace_back(pointer, container);
}

Container Referents::ContainerAt(const Spot& pointer) const {
  if (pointer.referent == nullptr) return {};
  if (const auto known = answers_.find(pointer); known != answers_.end()) return known->second;
  std::optional<Container> found;
  for (const auto& [spot, container] : containers_) {
    if (!AreAlike(pointer, spot)) continue;
    const bool disagree =
        found && (found->kind != container.kind || (found->element_size != container.element_size &&
                                                    found->element_size != 0 && container.element_size != 0));
    // The members of a union may differ.
    if (disagree) return answers_[pointer] = {};
    if (!found || found->element_size == 0) found = container;
  }
  return answers_[pointer] = found.value_or(Container{});
}

/// Optimisation changes how an index is spelt, but the same member of any element of a vector has one type.
bool Referents::AreAlike(const Spot& a, const Spot& b) const {
  if (a.referent != b.referent) {
    const bool are_held = a.referent->Holder() != nullptr && b.referent->Holder() != nullptr;
    if (!are_held || !AreAlike(a.referent->pointer, b.referent->pointer)) return false;
  }
  if (a.offset == b.offset && a.stride == b.stride) return true;
  const Container holder = ContainerAt(a.referent->pointer);
  if (holder.kind == ir::CaptureKind::kPointer) return false;
  const std::int64_t size = holder.element_size != 0 ? holder.element_size : std::gcd(a.stride, b.stride);
  constexpr std::int64_t kSmallestContainer = 16;
  return size >= kSmallestContainer && a.stride % size == 0 && b.stride % size == 0 &&
         (a.offset - b.offset) % size == 0;
}

}  // namespace pbricks::frontend
