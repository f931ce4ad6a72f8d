// What the kernel parameter types share.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <type_traits>

#include "pbricks/detail/loop_primitives.hpp"

namespace pbricks::detail {

/// std::is_arithmetic leaves out _Float16 and __int128 in some standard libraries.
template <class T>
concept BuiltInNumber = !std::is_class_v<T> && !std::is_union_v<T> && !std::is_enum_v<T> &&
                        requires(T value) { value * value; } && !std::is_reference_v<T>;

template <class T>
concept BuiltInReal = BuiltInNumber<T> && !requires(T value) { value % value; };

/// The source line of a call, taken by a default argument.
struct Where {
  const char* file;
  int line;

  explicit Where(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
};

/// An index with its source line, since operator[] can have no default argument.
struct At {
  std::int64_t value;
  const char* file;
  int line;

  template <class Integer>
    requires std::is_convertible_v<Integer, std::int64_t>
  At(Integer index, const char* file = __builtin_FILE(), int line = __builtin_LINE())  // NOLINT(*-explicit-*)
      : value(static_cast<std::int64_t>(index)), file(file), line(line) {
    static_assert(!std::is_floating_point_v<Integer>, "pbricks: an index must be an integer");
  }
};

/// A parameter of the running kernel, with the shape of its data.
class Shaped {
 public:
  Shaped(const Context* context, int parameter) : context_(context), parameter_(parameter) {}

  int Width(Where where = Where()) const { return Narrow(Get(Measure::kWidth), where); }
  int Height(Where where = Where()) const { return Narrow(Get(Measure::kHeight), where); }
  int Depth(Where where = Where()) const { return Narrow(Get(Measure::kDepth), where); }
  std::int64_t Size() const { return Get(Measure::kSize); }

 protected:
  const Context* GetContext() const { return context_; }
  int Parameter() const { return parameter_; }
  std::int64_t Get(Measure measure) const { return primitive::Extent(context_, parameter_, measure); }

  int Narrow(std::int64_t value, Where where) const {
    primitive::CheckBelow(value, std::int64_t{1} << 31, FaultKind::kIntOverflow, parameter_, where.file,
                          where.line, context_);
    return static_cast<int>(value);
  }

  void CheckRank(int rank, const At& at) const {
    primitive::CheckRank(context_, parameter_, rank, at.file, at.line);
  }

  /// The flat index of checked coordinates.
  std::int64_t Flat(const At& flat) const { return Checked(flat, Measure::kSize, FaultKind::kFlatIndex); }
  std::int64_t Flat(const At& y, const At& x) const {
    CheckRank(2, x);
    return InRow(Checked(y, Measure::kHeight, FaultKind::kIndexY), x);
  }
  std::int64_t Flat(const At& z, const At& y, const At& x) const {
    CheckRank(3, x);
    const std::int64_t plane = Checked(z, Measure::kDepth, FaultKind::kIndexZ);
    return InRow(plane * Get(Measure::kHeight) + Checked(y, Measure::kHeight, FaultKind::kIndexY), x);
  }

  template <class T>
  T& Slot(std::int64_t flat, Access access = Access::kUntracked, const char* file = nullptr,
          int line = 0) const {
    return *static_cast<T*>(primitive::Element(context_, parameter_, flat, sizeof(T), access, file, line));
  }

 private:
  std::int64_t Checked(const At& at, Measure measure, FaultKind kind) const {
    primitive::CheckBelow(at.value, Get(measure), kind, parameter_, at.file, at.line, context_);
    return at.value;
  }
  std::int64_t InRow(std::int64_t row, const At& x) const {
    return row * Get(Measure::kWidth) + Checked(x, Measure::kWidth, FaultKind::kIndexX);
  }

  const Context* context_;
  int parameter_;
};

/// A parameter that has the domain's shape, and so a position.
class Positioned : public Shaped {
 public:
  using Shaped::Shaped;

  int X(Where where = Where()) const { return Narrow(primitive::Position(GetContext(), 0), where); }
  int Y(Where where = Where()) const { return Narrow(primitive::Position(GetContext(), 1), where); }
  int Z(Where where = Where()) const { return Narrow(primitive::Position(GetContext(), 2), where); }
  std::int64_t Index() const {
    if (primitive::HasDomainShape() || Parameter() == kDomain) return primitive::Index(GetContext());
    const auto at = [this](int axis) { return primitive::Position(GetContext(), axis); };
    return (at(2) * Get(Measure::kHeight) + at(1)) * Get(Measure::kWidth) + at(0);
  }
};

/// Walks a stream by index, so that each access is checked like any other.
template <class Stream, class T>
class SlotIterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::int64_t;
  using pointer = T*;
  using reference = T&;

  SlotIterator() : stream_(nullptr, 0), at_(0) {}
  SlotIterator(Stream stream, At at) : stream_(stream), at_(at) {}

  T& operator*() const { return stream_[at_]; }
  T* operator->() const { return &stream_[at_]; }
  T& operator[](std::int64_t offset) const { return *(*this + offset); }

  SlotIterator& operator+=(std::int64_t offset) {
    at_.value += offset;
    return *this;
  }
  SlotIterator& operator-=(std::int64_t offset) { return *this += -offset; }
  SlotIterator& operator++() { return *this += 1; }
  SlotIterator& operator--() { return *this -= 1; }
  SlotIterator operator++(int) { return (*this += 1) - 1; }
  SlotIterator operator--(int) { return (*this -= 1) + 1; }

  friend SlotIterator operator+(SlotIterator it, std::int64_t offset) { return it += offset; }
  friend SlotIterator operator+(std::int64_t offset, SlotIterator it) { return it += offset; }
  friend SlotIterator operator-(SlotIterator it, std::int64_t offset) { return it -= offset; }
  friend std::int64_t operator-(const SlotIterator& a, const SlotIterator& b) {
    return a.at_.value - b.at_.value;
  }
  friend bool operator==(const SlotIterator& a, const SlotIterator& b) { return a.at_.value == b.at_.value; }
  friend auto operator<=>(const SlotIterator& a, const SlotIterator& b) {
    return a.at_.value <=> b.at_.value;
  }

 private:
  Stream stream_;
  At at_;
};

/// Random access to data of any shape. `T` is const for a GatherStream.
template <class T>
class Indexed : public Shaped {
 public:
  using Shaped::Shaped;

  T& operator[](At flat) const { return Touch(Flat(flat), flat); }
  T& operator()(At x) const {
    CheckRank(1, x);
    return Touch(Flat(x), x);
  }
  T& operator()(At y, At x) const { return Touch(Flat(y, x), x); }
  T& operator()(At z, At y, At x) const { return Touch(Flat(z, y, x), x); }

  T* data() const { return static_cast<T*>(primitive::Value(GetContext(), Parameter())); }
  std::size_t size() const { return static_cast<std::size_t>(Size()); }

  template <class U>
    requires std::is_same_v<U, T> || std::is_same_v<U, const T>
  operator std::span<U>() const {  // NOLINT(*-explicit-*)
    return {data(), size()};
  }

  SlotIterator<Indexed, T> begin(Where where = Where()) const {
    return {*this, At(0, where.file, where.line)};
  }
  SlotIterator<Indexed, T> end(Where where = Where()) const {
    return {*this, At(Size(), where.file, where.line)};
  }

 private:
  T& Touch(std::int64_t flat, const At& at) const {
    return Slot<T>(flat, std::is_const_v<T> ? Access::kUntracked : Access::kPlain, at.file, at.line);
  }
};

template <class T>
inline constexpr Combiner kMinOf = std::is_unsigned_v<T> ? Combiner::kUMin : Combiner::kMin;
template <class T>
inline constexpr Combiner kMaxOf = std::is_unsigned_v<T> ? Combiner::kUMax : Combiner::kMax;

/// Random access that may write, with relaxed atomics that give the old value. Each takes a flat index, or
/// one for each axis.
template <class T>
class Writable : public Indexed<T> {
 public:
  using Indexed<T>::Indexed;

  T AtomicAdd(At flat, T value) const { return primitive::Atomic(AtomicSlot(flat), Combiner::kAdd, value); }
  T AtomicAdd(At y, At x, T value) const { return AtomicAdd(Flattened(y, x), value); }
  T AtomicAdd(At z, At y, At x, T value) const { return AtomicAdd(Flattened(z, y, x), value); }
  T AtomicMin(At flat, T value) const { return primitive::Atomic(AtomicSlot(flat), kMinOf<T>, value); }
  T AtomicMin(At y, At x, T value) const { return AtomicMin(Flattened(y, x), value); }
  T AtomicMin(At z, At y, At x, T value) const { return AtomicMin(Flattened(z, y, x), value); }
  T AtomicMax(At flat, T value) const { return primitive::Atomic(AtomicSlot(flat), kMaxOf<T>, value); }
  T AtomicMax(At y, At x, T value) const { return AtomicMax(Flattened(y, x), value); }
  T AtomicMax(At z, At y, At x, T value) const { return AtomicMax(Flattened(z, y, x), value); }
  T AtomicAnd(At flat, T value) const { return primitive::Atomic(AtomicSlot(flat), Combiner::kAnd, value); }
  T AtomicAnd(At y, At x, T value) const { return AtomicAnd(Flattened(y, x), value); }
  T AtomicAnd(At z, At y, At x, T value) const { return AtomicAnd(Flattened(z, y, x), value); }
  T AtomicOr(At flat, T value) const { return primitive::Atomic(AtomicSlot(flat), Combiner::kOr, value); }
  T AtomicOr(At y, At x, T value) const { return AtomicOr(Flattened(y, x), value); }
  T AtomicOr(At z, At y, At x, T value) const { return AtomicOr(Flattened(z, y, x), value); }
  T AtomicXor(At flat, T value) const { return primitive::Atomic(AtomicSlot(flat), Combiner::kXor, value); }
  T AtomicXor(At y, At x, T value) const { return AtomicXor(Flattened(y, x), value); }
  T AtomicXor(At z, At y, At x, T value) const { return AtomicXor(Flattened(z, y, x), value); }
  T AtomicExchange(At flat, T value) const {
    return primitive::Atomic(AtomicSlot(flat), Combiner::kExchange, value);
  }
  T AtomicExchange(At y, At x, T value) const { return AtomicExchange(Flattened(y, x), value); }
  T AtomicExchange(At z, At y, At x, T value) const { return AtomicExchange(Flattened(z, y, x), value); }
  T AtomicCompareExchange(At flat, T expected, T value) const {
    return primitive::CompareExchange(AtomicSlot(flat), expected, value);
  }
  T AtomicCompareExchange(At y, At x, T expected, T value) const {
    return AtomicCompareExchange(Flattened(y, x), expected, value);
  }
  T AtomicCompareExchange(At z, At y, At x, T expected, T value) const {
    return AtomicCompareExchange(Flattened(z, y, x), expected, value);
  }

 private:
  At Flattened(const At& y, const At& x) const { return {this->Flat(y, x), x.file, x.line}; }
  At Flattened(const At& z, const At& y, const At& x) const { return {this->Flat(z, y, x), x.file, x.line}; }

  T* AtomicSlot(const At& flat) const {
    static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                  "pbricks: atomics need 32- or 64-bit integers or floats");
    return &this->template Slot<T>(this->Flat(flat), Access::kAtomic, flat.file, flat.line);
  }
};

}  // namespace pbricks::detail
