// The types of a kernel's parameters. Each is a small handle, valid while the kernel runs.
#pragma once

#include <cstdint>
#include <type_traits>

#include "pbricks/detail/accessors.hpp"

namespace pbricks {

/// The element's position and nothing else. Its argument is a Shape, which becomes the domain.
class Item : public detail::Positioned {
 public:
  Item(const detail::Context* context, int /*parameter*/) : Positioned(context, detail::kDomain) {}
};

/// Read-only data of the domain's shape, as it was before the launch.
template <class T>
class InputStream : public detail::Positioned {
  using At = detail::At;

 public:
  using Positioned::Positioned;

  const T& Current() const { return Slot<const T>(Index()); }

  /// The element that far from the current one, clamped at the edge.
  const T& Neighbor(At dx) const {
    CheckRank(1, dx);
    return Slot<const T>(Moved(0, dx));
  }
  const T& Neighbor(At dy, At dx) const {
    CheckRank(2, dx);
    return InRow(Moved(1, dy), dx);
  }
  const T& Neighbor(At dz, At dy, At dx) const {
    CheckRank(3, dx);
    return InRow(Moved(2, dz) * Get(detail::Measure::kHeight) + Moved(1, dy), dx);
  }

  const T& ElementAt(At x) const {
    CheckRank(1, x);
    return Slot<const T>(Flat(x));
  }
  const T& ElementAt(At y, At x) const { return Slot<const T>(Flat(y, x)); }
  const T& ElementAt(At z, At y, At x) const { return Slot<const T>(Flat(z, y, x)); }

 private:
  std::int64_t Moved(int axis, const At& delta) const {
    return detail::primitive::Neighbor(GetContext(), axis, delta.value);
  }
  const T& InRow(std::int64_t row, const At& dx) const {
    return Slot<const T>(row * Get(detail::Measure::kWidth) + Moved(0, dx));
  }
};

/// The element's own slot in data of the domain's shape. A slot never written keeps its value.
template <class T>
class OutputStream : public detail::Positioned {
 public:
  using Positioned::Positioned;

  void Write(const T& value) const {
    if constexpr (std::is_copy_assignable_v<T>) {
      Slot<T>(Index()) = value;
    } else {
      __builtin_memmove(static_cast<void*>(&Slot<T>(Index())), &value, sizeof(T));
    }
  }
  T Current() const { return Slot<const T>(Index()); }
};

/// Read-only data of any shape, as it was before the launch.
template <class T>
class GatherStream : public detail::Indexed<const T> {
 public:
  using detail::Indexed<const T>::Indexed;
};

/// Writable data of any shape.
template <class T>
class ScatterStream : public detail::Writable<T> {
 public:
  using detail::Writable<T>::Writable;
};

/// Joins values from all elements with `Op`, which is associative and commutative and has
/// `static T Identity()` and `T operator()(T, T) const`.
template <class T, class Op = void>
class Reduce {
 public:
  Reduce(const detail::Context* context, int parameter) : context_(context), parameter_(parameter) {}

  void Combine(const T& value) const {
    T& running = *static_cast<T*>(detail::primitive::Value(context_, parameter_));
    running = Op{}(running, value);
  }

 private:
  const detail::Context* context_;
  int parameter_;
};

/// Joins numbers from all elements. One launch may use only one of the four operators.
template <class T>
class Reduce<T, void> {
  using Where = detail::Where;
  static_assert(detail::BuiltInNumber<T>,
                "pbricks: Reduce<T> takes a number; use Reduce<T, Op> for other types");

 public:
  Reduce(const detail::Context* context, int parameter) : context_(context), parameter_(parameter) {}

  void Sum(T value, Where where = Where()) const {
    Join(std::is_same_v<T, bool> ? detail::Combiner::kUMax : detail::Combiner::kAdd, value, where);
  }
  void Mul(T value, Where where = Where()) const { Join(detail::Combiner::kMul, value, where); }
  void Min(T value, Where where = Where()) const { Join(detail::kMinOf<T>, value, where); }
  void Max(T value, Where where = Where()) const { Join(detail::kMaxOf<T>, value, where); }

 private:
  void Join(detail::Combiner combiner, T value, Where where) const {
    using Number = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    detail::primitive::Reduce<Number>(context_, parameter_, combiner, value, where.file, where.line);
  }

  const detail::Context* context_;
  int parameter_;
};

}  // namespace pbricks
