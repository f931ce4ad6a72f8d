// Turns a kernel object into the one function that both native code and the plugin start from.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "pbricks/parameters.hpp"

namespace pbricks {
class GroupItem;
template <class T>
class GroupArray;
}  // namespace pbricks

namespace pbricks::detail {

template <ParameterKind Kind, class T>
struct ParameterOf {
  static constexpr ParameterKind kKind = Kind;
  using Element = T;
};

template <class P>
struct ParameterTraits : ParameterOf<ParameterKind::kConstant, P> {};
template <class T>
struct ParameterTraits<InputStream<T>> : ParameterOf<ParameterKind::kInput, T> {};
template <class T>
struct ParameterTraits<OutputStream<T>> : ParameterOf<ParameterKind::kOutput, T> {};
template <class T>
struct ParameterTraits<GatherStream<T>> : ParameterOf<ParameterKind::kGather, T> {};
template <class T>
struct ParameterTraits<ScatterStream<T>> : ParameterOf<ParameterKind::kScatter, T> {};
template <class T, class Op>
struct ParameterTraits<Reduce<T, Op>> : ParameterOf<ParameterKind::kCustomReduce, T> {};
template <BuiltInNumber T>
struct ParameterTraits<Reduce<T, void>> : ParameterOf<ParameterKind::kReduce, T> {};
template <>
struct ParameterTraits<Item> : ParameterOf<ParameterKind::kItem, char> {};
template <>
struct ParameterTraits<GroupItem> : ParameterOf<ParameterKind::kGroupItem, char> {};
template <class T>
struct ParameterTraits<GroupArray<T>> : ParameterOf<ParameterKind::kGroupArray, T> {};

template <class P>
void DeclareParameter(int parameter) {
  using Element = typename ParameterTraits<P>::Element;
  primitive::Declare(parameter, ParameterTraits<P>::kKind, sizeof(Element), alignof(Element));
}

/// Holds what the kernel receives for a parameter, as an lvalue so that any reference binds.
template <class P>
class Held {
 public:
  Held(const Context* context, int parameter) : handle_(context, parameter) {}
  P& Get() { return handle_; }

 private:
  P handle_;
};

template <class P>
  requires(ParameterTraits<P>::kKind == ParameterKind::kConstant)
class Held<P> {
 public:
  Held(const Context* context, int parameter)
      : value_(static_cast<const P*>(primitive::Value(context, parameter))) {}
  const P& Get() { return *value_; }

 private:
  const P* value_;
};

/// `Params` are the kernel's parameter types without references or const.
template <class Kernel, class Indices, class... Params>
struct EntryOf;

template <class Kernel, std::size_t... Indices, class... Params>
struct EntryOf<Kernel, std::index_sequence<Indices...>, Params...> {
  static void Run(const void* kernel, [[maybe_unused]] Context* context) {
    (DeclareParameter<Params>(Indices), ...);
    primitive::Declare(sizeof...(Params), ParameterKind::kClosure, sizeof(Kernel), alignof(Kernel));
    (*static_cast<const Kernel*>(kernel))(Held<Params>(context, Indices).Get()...);
  }
};

/// Stands for a kernel that runs on a Box. To the plugin its streams then have shapes of their own.
template <class Kernel>
struct Boxed {};

template <class P>
struct Unshaped : std::type_identity<P> {};
template <class T>
struct Unshaped<InputStream<T>> : std::type_identity<GatherStream<T>> {};
template <class T>
struct Unshaped<OutputStream<T>> : std::type_identity<ScatterStream<T>> {};

template <class Kernel, std::size_t... Indices, class... Params>
struct EntryOf<Boxed<Kernel>, std::index_sequence<Indices...>, Params...> {
  static void Run(const void* kernel, Context* context) {
    (DeclareParameter<typename Unshaped<Params>::type>(Indices), ...);
    primitive::Declare(sizeof...(Params), ParameterKind::kClosure, sizeof(Kernel), alignof(Kernel));
    primitive::DeclareBoxed();
    (*static_cast<const Kernel*>(kernel))(Held<Params>(context, Indices).Get()...);
  }
};

template <class Kernel, class... Params>
using KernelEntry = EntryOf<Kernel, std::index_sequence_for<Params...>, Params...>;

}  // namespace pbricks::detail
