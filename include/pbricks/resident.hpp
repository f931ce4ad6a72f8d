#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

#include "pbricks/detail/elements.hpp"
#include "pbricks/view.hpp"

namespace pbricks {
namespace detail {

/// The ranges of one Resident, inside the library.
class Residency;

struct ResidentRange {
  const void* data;
  std::size_t bytes;
  /// False if the host may rely on its bytes at any time: it is const, or its elements own memory.
  bool may_scramble;
};

inline namespace abi2 {

/// Null if the ranges are empty.
PBRICKS_API Residency* BeginResidency(const ResidentRange* ranges, std::size_t count);
PBRICKS_API void VisitResidency(Residency* residency, bool for_writing);
PBRICKS_API void EndResidency(Residency* residency) noexcept;

}  // namespace abi2

/// A temporary must not own its elements.
template <class R>
concept Lasting = Contiguous<std::remove_reference_t<R>> &&
                  (std::ranges::borrowed_range<R> || kIsView<std::remove_cvref_t<R>>);

template <class R>
ResidentRange RangeToKeep(R& range) {
  using T = ElementOf<R>;
  return {std::ranges::data(range), std::ranges::size(range) * sizeof(T),
          !std::is_const_v<T> && kIsElement<T>};
}

}  // namespace detail

/// Lets contiguous ranges stay on a device between loops. Until it ends, only loops may touch their elements,
/// and the ranges must not be resized or freed. Bytes that two Residents, or two of its ranges, share are an
/// ArgumentError.
class [[nodiscard]] Resident {
 public:
  template <detail::Lasting... Ranges>
  explicit Resident(Ranges&&... ranges) {  // NOLINT(*-missing-std-forward): only borrowed
    const detail::ResidentRange list[] = {detail::RangeToKeep(ranges)..., {}};  // NOLINT(*-avoid-c-arrays)
    residency_ = detail::BeginResidency(list, sizeof...(Ranges));
  }

  Resident(Resident&& other) noexcept : residency_(std::exchange(other.residency_, nullptr)) {}
  Resident& operator=(Resident other) noexcept {
    std::swap(residency_, other.residency_);
    return *this;
  }
  Resident(const Resident&) = delete;
  /// Brings the ranges back. It cannot throw, so call Read first to hear of a device that has failed.
  ~Resident() { detail::EndResidency(residency_); }

  /// Brings the ranges back, so that the host may read them until the next loop.
  void Read() const { detail::VisitResidency(residency_, false); }
  /// The same, and the host may also change them.
  void Edit() const { detail::VisitResidency(residency_, true); }

 private:
  detail::Residency* residency_ = nullptr;
};

}  // namespace pbricks
