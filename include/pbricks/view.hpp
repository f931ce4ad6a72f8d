// Data that a launch borrows for one call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "pbricks/shape.hpp"

namespace pbricks {
namespace detail {

template <class R>
concept Contiguous = requires(R& range) {
  std::ranges::data(range);
  std::ranges::size(range);
};

/// Const if the range is read-only.
template <Contiguous R>
using ElementOf = std::remove_pointer_t<decltype(std::ranges::data(std::declval<R&>()))>;

/// Throws an ArgumentError unless `shape` has `count` elements.
PBRICKS_API void RequireSize(const Shape& shape, std::size_t count);

}  // namespace detail

/// Host memory with a shape. `T` is const for data that is only read.
template <class T>
class View {
 public:
  template <detail::Contiguous R>
  View(R&& range, const Shape& shape)  // NOLINT(*-missing-std-forward): only borrowed
      : data_(std::ranges::data(range)), shape_(shape) {
    detail::RequireSize(shape, std::ranges::size(range));
  }

  /// The caller vouches for the shape.
  template <class Pointer>
    requires std::is_pointer_v<Pointer> && std::is_convertible_v<std::remove_pointer_t<Pointer> (*)[],
                                                                 T (*)[]>  // NOLINT(*-avoid-c-arrays)
  View(const Pointer& pointer, const Shape& shape) : data_(pointer), shape_(shape) {}

  const Shape& GetShape() const { return shape_; }
  std::int64_t Size() const { return shape_.Size(); }
  T* begin() const { return data_; }
  T* end() const { return data_ + Size(); }

 private:
  T* data_;
  Shape shape_;
};

template <detail::Contiguous R>
View(R&&, const Shape&) -> View<detail::ElementOf<R>>;
template <class T>
View(T* const&, const Shape&) -> View<T>;

namespace detail {
template <class R>
inline constexpr bool kIsView = false;
template <class T>
inline constexpr bool kIsView<View<T>> = true;
}  // namespace detail

/// Memory that another library allocated on a device, such as "cuda:0". Work that the other library
/// queued on it must have finished.
template <class T>
class DeviceView {
 public:
  DeviceView(T* pointer, const Shape& shape, std::string device)
      : pointer_(pointer), shape_(shape), device_(std::move(device)) {}

  T* Pointer() const { return pointer_; }
  const Shape& GetShape() const { return shape_; }
  std::int64_t Size() const { return shape_.Size(); }
  const std::string& Device() const { return device_; }

 private:
  T* pointer_;
  Shape shape_;
  std::string device_;
};

}  // namespace pbricks
