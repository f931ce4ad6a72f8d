// What a kernel's native code calls.
#include "pbricks/detail/primitives.hpp"
#include "runtime/host/native_fault.hpp"
#include "runtime/host/races.hpp"

namespace pbricks::detail::inline abi2 {

void NoteFaultingElement(std::int64_t index) noexcept { runtime::NoteFaultingElement(index); }

void NoteAtomic(const void* address) noexcept {
  if (RaceDetector* races = RaceDetector::OfThread())
    races->NoteAtomic(static_cast<const std::byte*>(address));
}

}  // namespace pbricks::detail::inline abi2
