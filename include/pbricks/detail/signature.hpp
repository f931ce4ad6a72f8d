// Finds a kernel's parameters, and refuses what is no kernel.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "pbricks/detail/elements.hpp"
#include "pbricks/detail/entry.hpp"

namespace pbricks::detail {

template <class... Params>
struct ParameterList {};

/// Stands for the parameters of a kernel that was refused, so that no further errors follow.
struct Refused {};

template <class P>
inline constexpr ParameterKind kKindOf = ParameterTraits<P>::kKind;

/// True for the parameters that go through a map, which gives the domain.
template <class P>
inline constexpr bool kIsMapped = false;

template <class T>
inline constexpr bool kIsSpan = false;
template <class T, std::size_t Count>
inline constexpr bool kIsSpan<std::span<T, Count>> = true;

template <class Declared>
consteval bool CheckParameter() {
  using P = std::remove_cvref_t<Declared>;
  constexpr bool kConstant = kKindOf<P> == ParameterKind::kConstant;
  if constexpr (std::is_pointer_v<P> || kIsSpan<P>) {
    static_assert(sizeof(P) == 0, "pbricks: a kernel takes a GatherStream in place of a pointer or span");
  } else if constexpr (std::is_rvalue_reference_v<Declared> ||
                       (kConstant && std::is_reference_v<Declared> &&
                        !std::is_const_v<std::remove_reference_t<Declared>>)) {
    static_assert(sizeof(P) == 0, "pbricks: a kernel takes a parameter by value or by const reference");
  } else if constexpr (!kIsElement<typename ParameterTraits<P>::Element>) {
    static_assert(sizeof(P) == 0, "pbricks: a kernel's constants and elements must be trivially copyable");
  } else {
    return true;
  }
  return false;
}

template <ParameterKind Kind, class... Params>
inline constexpr int kCountOf = (0 + ... + int{kKindOf<std::remove_cvref_t<Params>> == Kind});

template <class Result, class... Params>
consteval auto CheckCall() {
  using enum ParameterKind;
  constexpr int kGroupItems = kCountOf<kGroupItem, Params...>;
  constexpr int kDomains = kCountOf<kItem, Params...> + kGroupItems + kCountOf<kOutput, Params...> +
                           kCountOf<kInput, Params...> +
                           (0 + ... + int{kIsMapped<std::remove_cvref_t<Params>>});
  if constexpr (!std::is_void_v<Result>) {
    static_assert(std::is_void_v<Result>, "pbricks: a kernel returns void; write to an OutputStream");
    return Refused{};
  } else if constexpr (!(CheckParameter<Params>() && ...)) {
    return Refused{};
  } else if constexpr (kDomains == 0) {
    static_assert(kDomains > 0,
                  "pbricks: a kernel needs an Item, OutputStream or InputStream for its domain");
    return Refused{};
  } else if constexpr (kGroupItems > 1 || (kGroupItems == 0 && kCountOf<kGroupArray, Params...> > 0)) {
    static_assert(kGroupItems == 1, "pbricks: a kernel with groups takes exactly one GroupItem");
    return Refused{};
  } else {
    return ParameterList<std::remove_cvref_t<Params>...>{};
  }
}

template <class Operator>
struct CallOf {
  static_assert(sizeof(Operator) == 0, "pbricks: a kernel's call operator must be const, so not mutable");
  using Type = Refused;
};
template <class Result, class Object, class... Params, bool NoExcept>
struct CallOf<Result (Object::*)(Params...) const noexcept(NoExcept)> {
  using Type = decltype(CheckCall<Result, Params...>());
};
template <class Result, class Object, class... Params, bool NoExcept>
struct CallOf<Result (Object::*)(Params...) const & noexcept(NoExcept)> : CallOf<Result (*)(Params...)> {};
template <class Result, class... Params, bool NoExcept>
struct CallOf<Result (*)(Params...) noexcept(NoExcept)> {
  using Type = decltype(CheckCall<Result, Params...>());
};

template <class Kernel>
consteval auto CheckKernel() {
  if constexpr (std::is_pointer_v<Kernel>) {
    static_assert(sizeof(Kernel) == 0, "pbricks: wrap a function as pbricks::Fn<&function>{}");
    return Refused{};
  } else if constexpr (!requires { &Kernel::operator(); }) {
    static_assert(sizeof(Kernel) == 0, "pbricks: a kernel has one call operator, with no auto parameter");
    return Refused{};
  } else {
    return typename CallOf<decltype(&Kernel::operator())>::Type{};
  }
}

/// A ParameterList without references or const, or Refused.
template <class Kernel>
using ParametersOf = decltype(CheckKernel<Kernel>());

}  // namespace pbricks::detail
