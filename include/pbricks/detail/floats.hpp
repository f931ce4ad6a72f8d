// Where the floats and doubles of an element type lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace pbricks::detail {
inline namespace abi2 {

/// Is told of each scalar in an element.
struct MemberSink {
  enum class Kind : std::uint8_t {
    kFloat,  ///< A float or a double.
    kOtherReal,
    kOther,
    kUnknown,  ///< A struct that this compiler cannot look into.
  };
  void* list;
  void (*add)(void* list, std::int64_t offset, std::int64_t size, Kind kind);
};

using DescribeMembers = void (*)(MemberSink sink);

}  // namespace abi2

struct MemberWalk {
  MemberSink sink;
  const volatile char* begin;
  std::int64_t size;

  template <class T>
  void Visit(const T& member) const {
    using enum MemberSink::Kind;
    using Plain = std::remove_cv_t<T>;
    // A reference's target and a bit-field's copy lie elsewhere.
    const auto offset =
        static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(__builtin_addressof(member)) -
                                  reinterpret_cast<std::uintptr_t>(begin));
    if (offset < 0 || offset >= size) return;
    if constexpr (std::is_array_v<T>) {
      for (const auto& element : member) Visit(element);
    } else if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
#ifdef __clang__
      __builtin_dump_struct(const_cast<Plain*>(__builtin_addressof(member)), *this);  // NOLINT(*-const-cast)
#else
      sink.add(sink.list, offset, sizeof(T), kUnknown);
#endif
    } else if constexpr (std::is_pointer_v<T> || std::is_member_pointer_v<T> || std::is_null_pointer_v<T> ||
                         std::is_enum_v<T>) {
      sink.add(sink.list, offset, sizeof(T), kOther);  // NOLINT(bugprone-sizeof-expression)
    } else if constexpr (requires(Plain vector) { vector[0]; }) {
      AddScalars<std::remove_cvref_t<decltype(member[0])>>(offset, sizeof(T));
    } else if constexpr (requires(Plain number) { __extension__ __real__ number; }) {
      AddScalars<std::remove_cvref_t<decltype(__extension__ __real__ member)>>(offset, sizeof(T));
    } else {
      sink.add(sink.list, offset, sizeof(T), kOther);
    }
  }

  /// A scalar, or the parts of a complex number or a vector.
  template <class Scalar>
  void AddScalars(std::int64_t offset, std::int64_t bytes) const {
    using enum MemberSink::Kind;
    constexpr bool kIsReal = !requires(Scalar value) { value % value; };
    constexpr bool kIsFloat = std::is_same_v<Scalar, float> || std::is_same_v<Scalar, double>;
    for (std::int64_t at = 0; at < bytes; at += sizeof(Scalar))
      sink.add(sink.list, offset + at, sizeof(Scalar), kIsFloat ? kFloat : kIsReal ? kOtherReal : kOther);
  }

  /// Clang calls these as it would printf. It passes a scalar member itself, and else a member's address.
  template <class... Text>
  void operator()(const char* /*format*/, const Text&... /*text*/) const {}
  template <class Indent, class Type, class Name, class T>
  void operator()(const char* format, const Indent& /*indent*/, const Type& /*type*/, const Name& /*name*/,
                  const T& member) const {
    if constexpr (std::is_pointer_v<T>) {
      if constexpr (requires { sizeof(std::remove_pointer_t<T>); } &&
                    std::is_object_v<std::remove_pointer_t<T>>) {
        if (__builtin_strchr(format, '*') != nullptr) return Visit(*member);
      }
    }
    Visit(member);
  }
};

/// A DescribeMembers. It takes addresses in a block of memory, and needs no object of the type.
template <class T>
void DescribeMembersOf(MemberSink sink) {
  void* block = __builtin_calloc(1, sizeof(T) + alignof(T));
  if (block == nullptr) return sink.add(sink.list, 0, sizeof(T), MemberSink::Kind::kUnknown);
  char* begin =
      static_cast<char*>(block) + (alignof(T) - reinterpret_cast<std::uintptr_t>(block) % alignof(T));
  MemberWalk{sink, begin, sizeof(T)}.Visit(*reinterpret_cast<const T*>(begin));
  __builtin_free(block);
}

}  // namespace pbricks::detail
