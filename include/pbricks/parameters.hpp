// The types of a kernel's parameters. Each is a small handle, valid while the kernel runs.
#pragma once

#include <cstdint>
#include <type_traits>

#include "pbricks/detail/accessors.hpp"
#include "pbricks/detail/loop_primitives.hpp"
#include "pbricks/located.hpp"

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
    if (detail::primitive::HasDomainShape())
      return detail::primitive::Neighbor(GetContext(), axis, delta.value);
    const std::int64_t position = detail::primitive::Position(GetContext(), axis);
    const std::int64_t last = Get(static_cast<detail::Measure>(axis)) - 1;
    if (delta.value < -position) return 0;
    return delta.value > last - position ? last : position + delta.value;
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
  static_assert(
      !std::is_void_v<Op>,
      "pbricks: Reduce<T> takes a number, a Located or a type with `+`; use Reduce<T, Op> for others");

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
template <detail::BuiltInNumber T>
class Reduce<T, void> {
  using Where = detail::Where;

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

namespace detail {

template <class T>
concept Summable = !BuiltInNumber<T> && requires(const T& value) { T(value + value), T{}; };

template <class T>
struct Plus {
  static T Identity() { return T{}; }
  T operator()(const T& left, const T& right) const { return T(left + right); }
};

/// The operator that joins the values of a Reduce<T, Op>, or void for a number's four.
template <class T, class Op>
struct OperatorFor : std::type_identity<Op> {};
template <Summable T>
struct OperatorFor<T, void> : std::type_identity<Plus<T>> {};
template <class T>
struct OperatorFor<Located<T>, void> : std::type_identity<Extremum<T>> {};
template <class T, class Op>
using OperatorOf = typename OperatorFor<T, Op>::type;

}  // namespace detail

/// Adds values of any type that has `+`, and whose zero is `T{}`.
template <detail::Summable T>
class Reduce<T, void> : Reduce<T, detail::Plus<T>> {
 public:
  using Reduce<T, detail::Plus<T>>::Reduce;

  void Sum(const T& value) const { this->Combine(value); }
};

/// Finds the least or the greatest value with its index. The lowest index wins a tie.
template <class T>
class Reduce<Located<T>, void> {
  using Extremum = detail::Extremum<T>;
  using Where = detail::Where;

 public:
  Reduce(const detail::Context* context, int parameter) : context_(context), parameter_(parameter) {}

  void Min(const Located<T>& entry, Where where = Where()) const {
    Join(entry, Extremum::kMin, Extremum::kMax, where);
  }
  void Max(const Located<T>& entry, Where where = Where()) const {
    Join(entry, Extremum::kMax, Extremum::kMin, where);
  }

 private:
  void Join(const Located<T>& entry, typename Extremum::Mark mark, typename Extremum::Mark other,
            Where where) const {
    auto& running = *static_cast<Located<T>*>(detail::primitive::Value(context_, parameter_));
    detail::primitive::Require(Extremum::MarkOf(running) != other,
                               "used both Min and Max on one Reduce; give each its own", where.file,
                               where.line);
    const bool is_first = Extremum::MarkOf(running) != mark;
    if (is_first || Extremum::Beats(entry, Extremum::Unmarked(running), mark == Extremum::kMin))
      running = Extremum::Marked(entry, mark);
  }

  const detail::Context* context_;
  int parameter_;
};

}  // namespace pbricks
