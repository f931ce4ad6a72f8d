// Checks a launch's arguments against the kernel's parameters, and erases their types.
#pragma once

#include <type_traits>

#include "pbricks/box.hpp"
#include "pbricks/detail/launch.hpp"
#include "pbricks/detail/signature.hpp"
#include "pbricks/stream.hpp"
#include "pbricks/view.hpp"

namespace pbricks::detail {

template <class A, template <class> class Template>
inline constexpr bool kIsA = false;
template <class T, template <class> class Template>
inline constexpr bool kIsA<Template<T>, Template> = true;
template <class T, template <class> class Template>
inline constexpr bool kIsA<const Template<T>, Template> = true;

/// The element type of data, const if it is read-only; void for anything else.
template <class A>
struct DataOf : std::type_identity<void> {};
template <Contiguous A>
struct DataOf<A> : std::type_identity<ElementOf<A>> {};
template <class T>
struct DataOf<Stream<T>> : std::type_identity<T> {};
template <class T>
struct DataOf<DeviceView<T>> : std::type_identity<T> {};
template <class T>
struct DataOf<const DeviceView<T>> : std::type_identity<T> {};

constexpr bool IsData(ParameterKind kind) { return kind <= ParameterKind::kScatter; }
constexpr bool IsReduction(ParameterKind kind) {
  return kind == ParameterKind::kReduce || kind == ParameterKind::kCustomReduce;
}

// Each check fails one assertion at most, and then gives false so that nothing else is instantiated.
template <class P, class A, bool Borrows>
consteval bool CheckData() {
  using Element = typename DataOf<A>::type;
  constexpr bool kWrites = kKindOf<P> == ParameterKind::kOutput || kKindOf<P> == ParameterKind::kScatter;
  if constexpr (std::is_void_v<Element>) {
    static_assert(sizeof(P) == 0, "pbricks: a stream parameter takes a Stream, View or contiguous range");
  } else if constexpr (!std::is_same_v<std::remove_const_t<Element>,
                                       std::remove_const_t<typename ParameterTraits<P>::Element>>) {
    static_assert(sizeof(P) == 0, "pbricks: the data's element type differs from the parameter's");
  } else if constexpr (kWrites && std::is_const_v<Element>) {
    static_assert(sizeof(P) == 0, "pbricks: an OutputStream or ScatterStream needs writable data");
  } else if constexpr (!Borrows && !kIsA<A, Stream>) {
    static_assert(sizeof(P) == 0, "pbricks: Launch borrows nothing; pass Streams, or call GetResults");
  } else {
    return true;
  }
  return false;
}

template <class A>
concept IsVia = requires { typename A::MappedData; };

template <class P, class A, bool Borrows>
consteval bool CheckVia() {
  if constexpr (IsVia<A>) {
    return CheckData<P, std::remove_reference_t<typename A::MappedData>, Borrows>();
  } else {
    static_assert(sizeof(P) == 0, "pbricks: a MappedStream or IncrementStream takes Via(map, data)");
    return false;
  }
}

template <class P, class Passed, bool Borrows>
consteval bool CheckTarget() {
  using T = typename ParameterTraits<P>::Element;
  if constexpr (!std::is_same_v<Passed, T&> && !std::is_same_v<Passed, Stream<T>&>) {
    static_assert(sizeof(P) == 0, "pbricks: Reduce<T> takes a writable T variable or Stream<T>");
  } else if constexpr (!Borrows && std::is_same_v<Passed, T&>) {
    static_assert(sizeof(P) == 0, "pbricks: Launch borrows nothing; reduce into a one-element Stream");
  } else {
    return true;
  }
  return false;
}

/// A number of any built-in type, or something that converts to one, such as an atomic or a std::ref.
template <class A>
concept Number = BuiltInNumber<decltype(+std::declval<A&>())>;

template <class A>
concept Fractional = Number<A> && (static_cast<decltype(+std::declval<A&>())>(1) / 2 > 0);

/// A constant may come from a stream of one element.
template <class A, class P>
concept StreamOf = std::is_same_v<std::remove_const_t<A>, Stream<P>>;

template <class P, class A>
consteval bool CheckConstant() {
  if constexpr (StreamOf<A, P>) {
    return true;
  } else if constexpr (!std::is_same_v<std::remove_cv_t<A>, P> && !std::is_convertible_v<A&, P>) {
    static_assert(sizeof(P) == 0, "pbricks: the argument does not convert to the constant's type");
  } else if constexpr (std::is_integral_v<P> && Fractional<A>) {
    static_assert(sizeof(P) == 0, "pbricks: a floating value cannot be passed as an integer constant");
  } else {
    return true;
  }
  return false;
}

/// `Passed` is a reference for an lvalue.
template <class P, class Passed, bool Borrows>
consteval bool CheckArgument() {
  using A = std::remove_reference_t<Passed>;
  if constexpr (kIsMapped<P>) {
    return CheckVia<P, A, Borrows>();
  } else if constexpr (IsData(kKindOf<P>)) {
    return CheckData<P, A, Borrows>();
  } else if constexpr (IsReduction(kKindOf<P>)) {
    return CheckTarget<P, Passed, Borrows>();
  } else if constexpr (kKindOf<P> == ParameterKind::kConstant) {
    return CheckConstant<P, A>();
  } else if constexpr (kKindOf<P> == ParameterKind::kGroupItem) {
    static_assert(std::is_same_v<const A, const Groups>, "pbricks: a GroupItem takes Groups{count, size}");
    return std::is_same_v<const A, const Groups>;
  } else if constexpr (kKindOf<P> == ParameterKind::kItem && std::is_same_v<const A, const Box>) {
    return true;
  } else {
    static_assert(std::is_same_v<const A, const Shape>, "pbricks: an Item or GroupArray takes a Shape");
    return std::is_same_v<const A, const Shape>;
  }
}

template <bool Borrows, class... Passed, class... Params>
consteval bool CheckArguments(ParameterList<Params...> /*parameters*/) {
  if constexpr (sizeof...(Passed) == sizeof...(Params)) {
    return (CheckArgument<Params, Passed, Borrows>() && ...);
  } else {
    static_assert(sizeof...(Passed) == sizeof...(Params), "pbricks: pass one argument for each parameter");
    return false;
  }
}

inline void* Erase(const void* address) { return const_cast<void*>(address); }  // NOLINT(*-const-cast)

/// An argument for the parameter `P`. It lives until the launch's call returns.
template <class P>
class Bound {
 public:
  template <class A>
  explicit Bound(A& passed) {
    using enum Argument::Kind;
    if constexpr (kKindOf<P> == ParameterKind::kGroupItem) {
      argument_ = {kShape, nullptr, passed.count, passed.size, nullptr};
    } else if constexpr (std::is_same_v<const A, const Box>) {
      argument_ = {kBox, Erase(&passed), passed.GetShape(), {}, nullptr};
    } else if constexpr (!IsData(kKindOf<P>) && !IsReduction(kKindOf<P>)) {
      argument_.shape = passed;
    } else if constexpr (kIsA<A, Stream>) {
      argument_ = {kStream, StreamAccess::Data(passed), passed.GetShape(), {}, nullptr};
    } else if constexpr (IsReduction(kKindOf<P>)) {
      argument_ = {kHost, __builtin_addressof(passed), Shape{1}, {}, nullptr};
    } else if constexpr (kIsA<A, DeviceView>) {
      argument_ = {kDevice, Erase(passed.Pointer()), passed.GetShape(), {}, passed.Device().c_str()};
    } else {
      argument_ = {kHost, Erase(std::ranges::data(passed)), ShapeOf(passed), {}, nullptr};
    }
  }

  const Argument& Get() const { return argument_; }

 private:
  Argument argument_;
};

/// A constant is copied, since the launch may overwrite the variable that it came from.
template <class P>
  requires(kKindOf<P> == ParameterKind::kConstant)
class Bound<P> {
 public:
  template <class A>
  explicit Bound(A& passed) {
    if constexpr (StreamOf<A, P>) {
      argument_ = {Argument::Kind::kStream, StreamAccess::Data(passed), passed.GetShape(), {}, nullptr};
    } else if constexpr (std::is_same_v<std::remove_cv_t<A>, P> && !std::is_volatile_v<A>) {
      __builtin_memcpy(bytes_, __builtin_addressof(passed), sizeof(P));
    } else {
      const P value = static_cast<P>(passed);
      __builtin_memcpy(bytes_, __builtin_addressof(value), sizeof(P));
      if constexpr (std::is_integral_v<P> && Number<A>) {
        using Wide = decltype(+passed);
        if (static_cast<Wide>(value) != +passed || (value > P{}) != (+passed > Wide{}))
          argument_.kind = Argument::Kind::kUnfit;
      }
    }
  }

  Argument Get() const {
    Argument argument = argument_;
    if (argument.kind != Argument::Kind::kStream) argument.data = Erase(bytes_);
    return argument;
  }

 private:
  alignas(P) unsigned char bytes_[sizeof(P)];  // NOLINT(*-avoid-c-arrays)
  Argument argument_{Argument::Kind::kHost, nullptr, Shape{1}, {}, nullptr};
};

template <int Count>
struct ArgumentArray {
  Argument arguments[Count];  // NOLINT(*-avoid-c-arrays)

  const Argument* Get() const { return arguments; }
};

}  // namespace pbricks::detail
