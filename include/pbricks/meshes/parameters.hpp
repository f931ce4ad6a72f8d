// The kernel parameters that reach their data through a map.
#pragma once

#include <cstdint>

#include "pbricks/detail/signature.hpp"

namespace pbricks {
namespace detail {

/// What Binding::data points to for these parameters.
struct NativeRows {
  void* data;  ///< The targets of a MappedStream, or the slots of an IncrementStream, one for each entry.
  const int* indices;
  const int* names;   ///< The indices as the program gave them.
  const int* starts;  ///< Null if all rows have `arity` entries.
  std::int64_t arity;

  std::int64_t Begin(std::int64_t source) const {
    return starts != nullptr ? starts[source] : source * arity;
  }
};

inline const NativeRows& RowsOf(const Context* context, int parameter) {
  return *static_cast<const NativeRows*>(context->bindings[parameter].data);
}

// To the plugin, such a parameter is a stream that holds the element's row alone.
namespace primitive {

inline std::int64_t RowLength(const Context* context, int parameter, Measure /*size*/) {
  const NativeRows& rows = RowsOf(context, parameter);
  return rows.starts != nullptr ? rows.starts[context->index + 1] - rows.starts[context->index] : rows.arity;
}

inline int RowTarget(const Context* context, int parameter, std::int64_t k) {
  const NativeRows& rows = RowsOf(context, parameter);
  return rows.names[rows.Begin(context->index) + k];
}

/// The value of a target if `mapped`, else the slot of an entry.
inline void* RowElement(const Context* context, int parameter, std::int64_t k, std::int64_t size,
                        bool mapped) {
  const NativeRows& rows = RowsOf(context, parameter);
  const std::int64_t entry = rows.Begin(context->index) + k;
  return static_cast<char*>(rows.data) + (mapped ? rows.indices[entry] : entry) * size;
}

}  // namespace primitive

/// The element's row of a map.
class InRow {
 public:
  InRow(const Context* context, int parameter) : context_(context), parameter_(parameter) {}

  /// How many targets the row has.
  int Arity() const { return static_cast<int>(Length()); }
  /// The number of the row's k-th target.
  int Target(At k) const { return primitive::RowTarget(context_, parameter_, Checked(k)); }
  /// The number of the source.
  std::int64_t Index() const { return primitive::Index(context_); }

 protected:
  template <class T>
  T& Entry(const At& k, bool mapped) const {
    return *static_cast<T*>(primitive::RowElement(context_, parameter_, Checked(k), sizeof(T), mapped));
  }

 private:
  std::int64_t Length() const { return primitive::RowLength(context_, parameter_, Measure::kSize); }
  std::int64_t Checked(const At& k) const {
    primitive::CheckBelow(k.value, Length(), FaultKind::kFlatIndex, parameter_, k.file, k.line, context_);
    return k.value;
  }

  const Context* context_;
  int parameter_;
};

}  // namespace detail

/// Read-only data of the row's targets, as it was before the launch. Its argument is a Via.
template <class T>
class MappedStream : public detail::InRow {
 public:
  using InRow::InRow;

  const T& operator[](detail::At k) const { return Entry<const T>(k, true); }
};

/// Data of the row's targets that the kernel adds to and cannot read. Its argument is a Via. Each entry of
/// the map has a slot that starts as `T{}`, and each target gets `+=` of its slots in the order of the
/// entries.
template <class T>
class IncrementStream : public detail::InRow {
  static_assert(
      requires(T sum, const T term) { T{}, sum += term; },
      "pbricks: an IncrementStream's elements need +=, and T{} as their zero");

 public:
  using InRow::InRow;

  /// Does `+=` on the slot of the row's k-th entry.
  void Add(detail::At k, const T& value) const { Entry<T>(k, false) += value; }
};

namespace detail {

template <class T>
struct ParameterTraits<MappedStream<T>> : ParameterOf<ParameterKind::kGather, T> {};
template <class T>
struct ParameterTraits<IncrementStream<T>> : ParameterOf<ParameterKind::kScatter, T> {};

template <class T>
inline constexpr bool kIsMapped<MappedStream<T>> = true;
template <class T>
inline constexpr bool kIsMapped<IncrementStream<T>> = true;

}  // namespace detail
}  // namespace pbricks
