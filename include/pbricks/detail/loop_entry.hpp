// Finds the indices and reductions that a loop's body takes, and makes a kernel of it.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "pbricks/detail/arguments.hpp"
#include "pbricks/detail/loop_primitives.hpp"

namespace pbricks::detail {

/// The indices of a loop's first element, slowest first.
struct LoopStart {
  std::int64_t at[3];  // NOLINT(*-avoid-c-arrays)
};

/// Stands for a body as a kernel type. The kernel object is the body itself, and the parameters are an Item,
/// a LoopStart and the reductions.
template <class Body, bool StartsAtZero, class... Indices>
struct Loop {};

class LoopItem : public Positioned {
 public:
  explicit LoopItem(const Context* context) : Positioned(context, kDomain) {}

  template <class Integer, int Axis, int Rank, bool StartsAtZero>
  Integer IndexOn() const {
    const std::int64_t position = Rank == 1 ? Index() : primitive::Position(GetContext(), Rank - 1 - Axis);
    const std::int64_t first =
        StartsAtZero ? 0 : static_cast<const LoopStart*>(primitive::Value(GetContext(), 1))->at[Axis];
    // A sum of two ints is known to stay linear when it is widened again.
    if constexpr (std::is_same_v<Integer, int>) {
      return static_cast<int>(first) + Narrow(position, Where());
    } else {
      return static_cast<Integer>(first + position);
    }
  }
};

template <class Body, bool StartsAtZero, class... Indices, std::size_t... Numbers, class... Reductions>
struct EntryOf<Loop<Body, StartsAtZero, Indices...>, std::index_sequence<0, 1, Numbers...>, Item, LoopStart,
               Reductions...> {
  static void Run(const void* body, Context* context) {
    DeclareParameter<Item>(0);
    DeclareParameter<LoopStart>(1);
    (DeclareParameter<Reductions>(Numbers), ...);
    primitive::Declare(2 + sizeof...(Reductions), ParameterKind::kClosure, sizeof(Body), alignof(Body));
    primitive::DeclareLoop();
    Call()(*static_cast<const Body*>(body), context, std::index_sequence_for<Indices...>());
  }

 private:
  struct Call {
    template <std::size_t... Axes>
    void operator()(const Body& body, Context* context, std::index_sequence<Axes...> /*axes*/) const {
      const LoopItem item(context);
      body(item.IndexOn<Indices, Axes, sizeof...(Axes), StartsAtZero>()...,
           Held<Reductions>(context, Numbers).Get()...);
    }
  };
};

/// The types of a call operator's parameters, or Refused.
template <class Result, class Object, class... Params, bool NoExcept>
ParameterList<std::remove_cvref_t<Params>...> ParametersIn(Result (Object::*)(Params...)
                                                               const noexcept(NoExcept));
template <class Result, class... Params, bool NoExcept>
ParameterList<std::remove_cvref_t<Params>...> ParametersIn(Result (*)(Params...) noexcept(NoExcept));
Refused ParametersIn(...);

template <class Target>
struct ReductionOf : std::type_identity<Reduce<Target>> {};
template <class T>
struct ReductionOf<Stream<T>> : std::type_identity<Reduce<T>> {};

/// For a body with `auto` parameters: tries one index, then two and three.
template <class Body, class... Targets, class... Indices>
consteval auto GuessParameters(Indices... indices) {
  if constexpr (std::is_invocable_v<const Body&, Indices..., typename ReductionOf<Targets>::type&...>) {
    return ParameterList<Indices..., typename ReductionOf<Targets>::type...>{};
  } else if constexpr (sizeof...(Indices) < 3) {
    return GuessParameters<Body, Targets...>(indices..., std::int64_t{});
  } else {
    return Refused{};
  }
}

/// For one whose reductions have their own operators, and whose `auto` parameters are all indices.
template <class Body, class... Indices>
consteval auto InstantiateParameters(Indices... indices) {
  if constexpr (requires { ParametersIn(&Body::template operator()<Indices...>); }) {
    return decltype(ParametersIn(&Body::template operator()<Indices...>)) {};
  } else if constexpr (sizeof...(Indices) < 3) {
    return InstantiateParameters<Body>(indices..., std::int64_t{});
  } else {
    return Refused{};
  }
}

template <class Body, class... Targets>
consteval auto FindLoopParameters() {
  if constexpr (requires { &Body::operator(); }) {
    return decltype(ParametersIn(&Body::operator())){};
  } else if constexpr (std::is_pointer_v<Body>) {
    return decltype(ParametersIn(Body{})){};
  } else if constexpr (std::is_same_v<decltype(GuessParameters<Body, Targets...>(std::int64_t{})), Refused>) {
    return InstantiateParameters<Body>(std::int64_t{});
  } else {
    return GuessParameters<Body, Targets...>(std::int64_t{});
  }
}

template <class Indices, class Reductions>
struct LoopSignature {};

/// Parts the leading integers from the rest.
template <class... Indices, class... Rest>
consteval auto SplitParameters(ParameterList<Indices...> indices, ParameterList<Rest...> rest) {
  return LoopSignature<decltype(indices), decltype(rest)>{};
}
template <class... Indices, class Next, class... Rest>
  requires std::is_integral_v<Next>
consteval auto SplitParameters(ParameterList<Indices...> /*indices*/, ParameterList<Next, Rest...> /*rest*/) {
  return SplitParameters(ParameterList<Indices..., Next>{}, ParameterList<Rest...>{});
}
consteval auto SplitParameters(ParameterList<> /*indices*/, Refused /*rest*/) {
  return LoopSignature<ParameterList<>, ParameterList<>>{};
}

template <class Body, class... Targets>
using LoopSignatureOf = decltype(SplitParameters(ParameterList<>{}, FindLoopParameters<Body, Targets...>()));

}  // namespace pbricks::detail
