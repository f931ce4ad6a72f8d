#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "pbricks/detail/handle.hpp"
#include "pbricks/detail/plain.hpp"
#include "pbricks/shape.hpp"

namespace pbricks {
namespace detail {

/// What keeps a stream in place while it is lent.
class LeaseState;

inline namespace abi2 {

/// Gives null, and no address, for a stream without elements.
PBRICKS_API LeaseState* BeginLease(Counted* stream, Text device, bool for_writing, void** address);
PBRICKS_API void EndLease(LeaseState* lease) noexcept;

}  // namespace abi2

}  // namespace detail

template <class T>
class Stream;

/// A Stream's memory on one device, from Stream::Borrow. Until the lease ends, the memory stays where it is,
/// and only the borrower may change it. The borrower's own work on it must end before the lease does.
template <class T>
class [[nodiscard]] Lease {
 public:
  Lease(Lease&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)),
        data_(std::exchange(other.data_, nullptr)),
        shape_(std::exchange(other.shape_, Shape())) {}
  Lease& operator=(Lease other) noexcept {
    std::swap(state_, other.state_);
    std::swap(data_, other.data_);
    std::swap(shape_, other.shape_);
    return *this;
  }
  Lease(const Lease&) = delete;
  ~Lease() { detail::EndLease(state_); }

  /// The address of element 0 on the device.
  T* data() const { return static_cast<T*>(data_); }
  const Shape& GetShape() const { return shape_; }
  std::int64_t Size() const { return shape_.Size(); }

 private:
  friend Stream<std::remove_const_t<T>>;

  Lease(const detail::Handle& stream, std::string_view device, const Shape& shape) : shape_(shape) {
    state_ = detail::BeginLease(stream.Get(), {device.data(), device.size()}, !std::is_const_v<T>, &data_);
  }

  detail::LeaseState* state_ = nullptr;
  void* data_ = nullptr;
  Shape shape_;
};

}  // namespace pbricks
