#pragma once

#include <cstdint>
#include <type_traits>

#include "pbricks/detail/export.hpp"

namespace pbricks {
namespace detail {

template <class T>
concept Length = std::is_integral_v<T> || (std::is_enum_v<T> && std::is_convertible_v<T, std::int64_t>);

[[noreturn]] PBRICKS_API void RefuseLengths(const std::int64_t* lengths, int rank);
[[noreturn]] PBRICKS_API void RefuseAxis(int axis, int rank);

}  // namespace detail

/// The lengths of one to three axes, slowest first. A negative length, or more elements than
/// std::int64_t counts, is an ArgumentError.
class Shape {
 public:
  /// One axis with no elements.
  constexpr Shape() = default;

  template <detail::Length... Lengths>
    requires(sizeof...(Lengths) >= 1 && sizeof...(Lengths) <= 3)
  constexpr explicit(sizeof...(Lengths) == 1) Shape(Lengths... lengths)
      : lengths_{static_cast<std::int64_t>(lengths)...}, rank_(sizeof...(Lengths)) {
    std::int64_t product = 1;
    for (int axis = 0; axis < rank_; ++axis) {
      const std::int64_t length = lengths_[axis];
      if (length < 0 || (length > 0 && __builtin_mul_overflow(product, length, &product))) {
        detail::RefuseLengths(lengths_, rank_);
      }
    }
  }

  constexpr int Rank() const { return rank_; }

  constexpr std::int64_t Size() const {
    return lengths_[0] * (rank_ > 1 ? lengths_[1] : 1) * (rank_ > 2 ? lengths_[2] : 1);
  }

  constexpr std::int64_t operator[](int axis) const {
    if (axis < 0 || axis >= rank_) detail::RefuseAxis(axis, rank_);
    return lengths_[axis];
  }

  friend constexpr bool operator==(const Shape&, const Shape&) = default;

 private:
  std::int64_t lengths_[3] = {};  // NOLINT(*-avoid-c-arrays)
  int rank_ = 1;
};

/// The argument for a GroupItem. Both shapes have the same rank, and the domain is their product.
struct Groups {
  Shape count;
  Shape size;
};

}  // namespace pbricks
