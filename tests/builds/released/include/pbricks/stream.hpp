#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "pbricks/detail/handle.hpp"
#include "pbricks/shape.hpp"
#include "pbricks/view.hpp"

namespace pbricks {
namespace detail {

/// Copies `values`, or gives zeros if that is null. A stream without elements is null here.
PBRICKS_API Counted* CreateStream(const Shape& shape, std::size_t element_size, std::size_t alignment,
                                  const void* values);
PBRICKS_API const void* ReadStream(Counted* stream);
PBRICKS_API void* EditStream(Counted* stream);
PBRICKS_API void FillStream(Counted* stream, const void* value, std::size_t size);
PBRICKS_API void CopyStream(Counted* to, const Shape& to_shape, Counted* from, const Shape& from_shape);

struct StreamAccess;

template <class R, class T>
concept RangeOf = Contiguous<R> && std::is_same_v<std::remove_cv_t<ElementOf<R>>, T>;

template <Contiguous R>
Shape ShapeOf(const R& range) {
  if constexpr (requires { Shape(range.GetShape()); }) {
    return range.GetShape();
  } else {
    return Shape{std::ranges::size(range)};
  }
}

}  // namespace detail

/// Owns data with a shape, and leaves it on a device between launches.
template <class T>
class Stream {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "pbricks: a Stream's elements must be trivially copyable and not const");

 public:
  constexpr Stream() = default;
  /// All bytes are zero.
  explicit Stream(const Shape& shape) : Stream(nullptr, shape, 0) {}
  Stream(const Shape& shape, const T& value) : Stream(shape) { Fill(value); }

  /// A copy of a range, with one axis, or of a View, with its shape.
  template <detail::RangeOf<T> R>
    requires(!std::is_same_v<R, Stream>)
  explicit Stream(const R& values) : Stream(values, detail::ShapeOf(values)) {}

  template <detail::RangeOf<T> R>
  Stream(const R& values, const Shape& shape)
      : Stream((detail::RequireSize(shape, std::ranges::size(values)), std::ranges::data(values)), shape, 0) {
  }

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  Stream(Stream&& other) noexcept
      : data_(std::move(other.data_)), shape_(std::exchange(other.shape_, Shape())) {}
  Stream& operator=(Stream&& other) noexcept {
    data_ = std::move(other.data_);
    shape_ = std::exchange(other.shape_, Shape());
    return *this;
  }
  ~Stream() = default;

  const Shape& GetShape() const { return shape_; }
  std::int64_t Size() const { return shape_.Size(); }

  /// Waits for the launches that write the stream, and brings the data to the host. The span is
  /// valid until the next launch that uses the stream.
  std::span<const T> Read() const {
    return {static_cast<const T*>(detail::ReadStream(data_.Get())), static_cast<std::size_t>(Size())};
  }
  /// Like Read, but also waits for launches that read, and makes copies on devices stale.
  std::span<T> Edit() {
    return {static_cast<T*>(detail::EditStream(data_.Get())), static_cast<std::size_t>(Size())};
  }
  std::vector<T> ToVector() const {
    const std::span<const T> values = Read();
    return std::vector<T>(values.begin(), values.end());
  }
  const T* begin() const { return Read().data(); }
  const T* end() const { return begin() + Size(); }

  /// These three are ordered like a launch, and run on the device that holds the data.
  void Fill(const T& value) { detail::FillStream(data_.Get(), __builtin_addressof(value), sizeof(T)); }
  void CopyFrom(const Stream& other) {
    detail::CopyStream(data_.Get(), shape_, other.data_.Get(), other.shape_);
  }
  Stream Clone() const {
    Stream copy(shape_);
    copy.CopyFrom(*this);
    return copy;
  }

 private:
  friend detail::StreamAccess;

  Stream(const T* values, const Shape& shape, int /*private*/)
      : data_(detail::CreateStream(shape, sizeof(T), alignof(T), values)), shape_(shape) {}

  detail::Handle data_;
  Shape shape_;
};

template <detail::Contiguous R>
Stream(const R&) -> Stream<std::remove_cv_t<detail::ElementOf<R>>>;
template <detail::Contiguous R>
Stream(const R&, const Shape&) -> Stream<std::remove_cv_t<detail::ElementOf<R>>>;

struct detail::StreamAccess {
  template <class T>
  static Counted* Data(const Stream<T>& stream) {
    return stream.data_.Get();
  }
};

}  // namespace pbricks
