#pragma once

#include <utility>

namespace pbricks {
namespace detail {

template <auto Function, class Pointer = decltype(Function)>
struct Caller {
  static_assert(sizeof(Pointer) == 0, "pbricks: Fn takes the address of a free or static function");
};

template <auto Function, class Result, class... Params, bool NoExcept>
struct Caller<Function, Result (*)(Params...) noexcept(NoExcept)> {
  Result operator()(Params... parameters) const noexcept(NoExcept) {
    return Function(std::forward<Params>(parameters)...);
  }
};

}  // namespace detail

/// A function as a kernel: `pbricks::GpuBrick(pbricks::Fn<&Blur>{})`.
template <auto Function>
struct Fn : detail::Caller<Function> {};

}  // namespace pbricks
