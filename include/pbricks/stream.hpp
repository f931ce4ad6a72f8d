#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "pbricks/detail/accessors.hpp"
#include "pbricks/detail/elements.hpp"
#include "pbricks/detail/handle.hpp"
#include "pbricks/detail/loop_primitives.hpp"
#include "pbricks/lease.hpp"
#include "pbricks/shape.hpp"
#include "pbricks/view.hpp"

namespace pbricks {
namespace detail {

/// Copies `values`, or gives zeros if that is null. A stream without elements is null here.
PBRICKS_API Counted* CreateStream(const Shape& shape, std::size_t element_size, std::size_t alignment,
                                  const void* values);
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
  static_assert(detail::kIsElement<T> && !std::is_const_v<T>,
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
  /// valid until the next launch that uses the stream. In the body of a loop nothing waits or moves.
  std::span<const T> Read() const { return Whole(false); }
  /// Like Read, but also waits for launches that read, and makes copies on devices stale.
  std::span<T> Edit() { return Whole(true); }
  /// The same for `count` elements from the flat index `first`. No others move.
  std::span<const T> Read(std::int64_t first, std::int64_t count) const { return Visit(first, count, false); }
  std::span<T> Edit(std::int64_t first, std::int64_t count) { return Visit(first, count, true); }

  /// One element, in the body of a loop or on the host. There it waits and fetches as Read and Edit do, and
  /// the reference is good for that element alone, until the next launch. An index outside is an error.
  const T& operator[](detail::At flat) const { return Element(Flat(flat), false); }
  T& operator[](detail::At flat) { return Element(Flat(flat), true); }
  const T& operator()(detail::At x) const { return Element((RequireRank(1, x), Flat(x)), false); }
  T& operator()(detail::At x) { return Element((RequireRank(1, x), Flat(x)), true); }
  const T& operator()(detail::At y, detail::At x) const { return Element(Flat(y, x), false); }
  T& operator()(detail::At y, detail::At x) { return Element(Flat(y, x), true); }
  const T& operator()(detail::At z, detail::At y, detail::At x) const {
    return Element(Flat(z, y, x), false);
  }
  T& operator()(detail::At z, detail::At y, detail::At x) { return Element(Flat(z, y, x), true); }

  /// Waits, and lends the stream's memory on one device, such as "cuda:0" or "cpu", to another library.
  /// Unless the stream is const, it then counts as changed.
  Lease<T> Borrow(std::string_view device) { return {data_, device, shape_}; }
  Lease<const T> Borrow(std::string_view device) const { return {data_, device, shape_}; }

  std::vector<T> ToVector() const {
    const std::span<const T> values = Read();
    return std::vector<T>(values.begin(), values.end());
  }
  const T* begin() const { return Read().data(); }
  const T* end() const { return begin() + Get(detail::Measure::kSize); }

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

  std::span<T> Whole(bool for_writing) const {
    T* data = static_cast<T*>(detail::primitive::StreamData(data_.Get(), sizeof(T), for_writing));
    return {data, static_cast<std::size_t>(Get(detail::Measure::kSize))};
  }
  std::span<T> Visit(std::int64_t first, std::int64_t count, bool for_writing) const {
    T* data = static_cast<T*>(detail::primitive::StreamPart(data_.Get(), sizeof(T), first, count,
                                                            Get(detail::Measure::kSize), for_writing));
    return {data + first, static_cast<std::size_t>(count)};
  }

  T& Element(std::int64_t flat, bool for_writing) const {
    return *static_cast<T*>(detail::primitive::StreamElement(data_.Get(), sizeof(T), flat, for_writing));
  }
  std::int64_t Get(detail::Measure measure) const {
    return detail::primitive::StreamExtent(data_.Get(), sizeof(T), measure, &shape_);
  }
  std::int64_t Checked(const detail::At& at, detail::Measure measure, const char* what) const {
    detail::primitive::CheckIndex(at.value, Get(measure), what, at.file, at.line);
    return at.value;
  }
  void RequireRank(int rank, const detail::At& at) const {
    detail::primitive::Require(Get(detail::Measure::kRank) == rank,
                               "gave a Stream another number of indices than it has axes", at.file, at.line);
  }
  std::int64_t InRow(std::int64_t row, const detail::At& x) const {
    return row * Get(detail::Measure::kWidth) +
           Checked(x, detail::Measure::kWidth, "the columns of a Stream");
  }
  std::int64_t Row(const detail::At& y) const {
    return Checked(y, detail::Measure::kHeight, "the rows of a Stream");
  }

  std::int64_t Flat(const detail::At& flat) const {
    return Checked(flat, detail::Measure::kSize, "a Stream");
  }
  std::int64_t Flat(const detail::At& y, const detail::At& x) const {
    RequireRank(2, x);
    return InRow(Row(y), x);
  }
  std::int64_t Flat(const detail::At& z, const detail::At& y, const detail::At& x) const {
    RequireRank(3, x);
    const std::int64_t plane = Checked(z, detail::Measure::kDepth, "the planes of a Stream");
    return InRow(plane * Get(detail::Measure::kHeight) + Row(y), x);
  }

  // The library finds a captured stream's shape right after its handle.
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
