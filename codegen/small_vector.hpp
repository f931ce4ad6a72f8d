#pragma once

#include <boost/container/small_vector.hpp>

namespace pbricks::codegen {

/// Holds its first N elements in place. Allocating the short lists of a launch would be a third of its cost.
template <class T, std::size_t N>
struct SmallVector : boost::container::small_vector<T, N> {
  using boost::container::small_vector<T, N>::small_vector;

  // Boost's moves are not marked noexcept, so a std::vector would copy whatever holds one.
  SmallVector() = default;
  SmallVector(const SmallVector&) = default;
  SmallVector(SmallVector&&) noexcept = default;
  SmallVector& operator=(const SmallVector&) = default;
  SmallVector& operator=(SmallVector&&) noexcept = default;
  ~SmallVector() = default;
};

}  // namespace pbricks::codegen
