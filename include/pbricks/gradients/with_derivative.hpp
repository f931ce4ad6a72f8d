#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include "pbricks/gradients/interface.hpp"

namespace pbricks {
namespace detail {

/// A user's derivative, with the means to make its arguments.
template <class Backward, class Inputs, class Outputs>
class KeptDerivative;

template <class Backward, class... Inputs, class... Outputs>
class KeptDerivative<Backward, std::tuple<Inputs...>, std::tuple<Outputs...>> {
  static_assert(
      std::is_invocable_v<Backward&, const Inputs&..., const Outputs&..., const Outputs&..., Inputs&...>,
      "pbricks: a derivative takes the inputs, the outputs and the outputs' gradients, all const, and "
      "then the inputs' gradients");

 public:
  KeptDerivative(Backward backward, const Inputs&... inputs, const Outputs&... outputs)
      : backward_(std::move(backward)),
        given_(Like<Inputs>(inputs)..., Like<Outputs>(outputs)..., Like<Outputs>(outputs)...),
        wanted_(Like<Inputs>(inputs)...) {}

  void operator()(Loan* loan) {
    const auto make = [](const auto&... like) { return std::make_tuple(like()...); };
    const auto given = std::apply(make, given_);
    auto wanted = std::apply(make, wanted_);
    std::int32_t index = 0;
    std::apply([&](const auto&... stream) { (Lend(loan, index++, RefTo(stream)), ...); }, given);
    std::apply(
        [&](const auto&... known) {
          std::apply([&](auto&... found) { backward_(known..., found...); }, wanted);
        },
        given);
    index = 0;
    std::apply([&](const auto&... stream) { (TakeBack(loan, index++, RefTo(stream)), ...); }, wanted);
  }

 private:
  Backward backward_;
  std::tuple<Like<Inputs>..., Like<Outputs>..., Like<Outputs>...> given_;
  std::tuple<Like<Inputs>...> wanted_;
};

}  // namespace detail

/// Calls `forward()`, which replaces the outputs and may read the inputs in any way. A tape does not look
/// inside. It keeps `backward`, and calls it with the inputs, the outputs and the outputs' gradients, all
/// const, and then a stream of zeros for each input's gradient. Make the lists with std::tie.
template <detail::AnyStream... Inputs, detail::AnyStream... Outputs, class Forward, class Backward>
void WithDerivative(std::tuple<Inputs&...> inputs, std::tuple<Outputs&...> outputs, Forward&& forward,
                    Backward backward) {
  static_assert((!std::is_const_v<Outputs> && ...),
                "pbricks: the outputs of WithDerivative must be writable");
  using Kept =
      detail::KeptDerivative<Backward, std::tuple<std::remove_const_t<Inputs>...>, std::tuple<Outputs...>>;
  const auto all = std::tuple_cat(inputs, outputs);
  const auto refer = [&] {
    return std::apply([](const auto&... stream) { return std::array{detail::RefTo(stream)...}; }, all);
  };
  auto streams = refer();
  auto run = [&] {
    std::forward<Forward>(forward)();
    streams = refer();
  };
  auto keep = [&] {
    return std::apply([&](const auto&... stream) { return new Kept(std::move(backward), stream...); }, all);
  };
  detail::RunWithDerivative(
      {streams.data(), sizeof...(Inputs), sizeof...(Outputs), detail::CallbackOf(run), &keep,
       [](void* function) -> void* { return (*static_cast<decltype(keep)*>(function))(); },
       [](void* kept, detail::Loan* loan) { (*static_cast<Kept*>(kept))(loan); },
       [](void* kept) { delete static_cast<Kept*>(kept); }});
}

}  // namespace pbricks
