// The parameters of a brick that is made of bricks.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "pbricks/detail/brick.hpp"

namespace pbricks::detail {

template <class... First, class... Second>
consteval ParameterList<First..., Second...> operator+(ParameterList<First...> /*first*/,
                                                       ParameterList<Second...> /*second*/) {
  return {};
}

template <ParameterKind Kind, class... Params>
consteval int CountIn(ParameterList<Params...> /*parameters*/) {
  return kCountOf<Kind, Params...>;
}

template <class... Params>
consteval int CountMapped(ParameterList<Params...> /*parameters*/) {
  return (0 + ... + int{kIsMapped<Params>});
}

/// Takes the first `Count` parameters of a kind out of a list.
template <ParameterKind Kind, int Count, class List>
struct Taken {
  using Elements = ParameterList<>;
  using Rest = List;
};
template <ParameterKind Kind, int Count, class First, class... Others>
  requires(Count > 0)
struct Taken<Kind, Count, ParameterList<First, Others...>> {
  static constexpr bool kTakes = kKindOf<First> == Kind;
  using Later = Taken<Kind, Count - int{kTakes}, ParameterList<Others...>>;
  using Element = ParameterList<std::remove_const_t<typename ParameterTraits<First>::Element>>;
  using Elements =
      decltype(std::conditional_t<kTakes, Element, ParameterList<>>{} + typename Later::Elements{});
  using Rest =
      decltype(std::conditional_t<kTakes, ParameterList<>, ParameterList<First>>{} + typename Later::Rest{});
};

/// `Done` has the parameters that earlier stages leave, and `Stage` has lost the inputs that they feed.
template <class Done, class Stage>
consteval auto Chain() {
  using enum ParameterKind;
  using All = decltype(Done{} + Stage{});
  constexpr int kDomains = CountIn<kItem>(All{}) + CountIn<kGroupItem>(All{}) + CountIn<kOutput>(All{}) +
                           CountIn<kInput>(All{}) + CountMapped(All{});
  static_assert(kDomains > 0, "pbricks: nothing gives the pipe its domain; add an Item to a stage");
  return std::conditional_t<(kDomains > 0), All, Refused>{};
}

template <class Done, class Stage, class Next, class... Later>
consteval auto Chain() {
  constexpr int kOutputs = CountIn<ParameterKind::kOutput>(Stage{});
  constexpr int kInputs = CountIn<ParameterKind::kInput>(Next{});
  constexpr int kLinks = kOutputs < kInputs ? kOutputs : kInputs;
  using Feeding = Taken<ParameterKind::kOutput, kLinks, Stage>;
  using Fed = Taken<ParameterKind::kInput, kLinks, Next>;
  if constexpr (kLinks == 0) {
    static_assert(kLinks > 0, "pbricks: a stage needs an OutputStream, and the next one an InputStream");
    return Refused{};
  } else if constexpr (!std::is_same_v<typename Feeding::Elements, typename Fed::Elements>) {
    static_assert(kLinks == 0, "pbricks: a stage's output and the next one's input differ in element type");
    return Refused{};
  } else {
    return Chain<decltype(Done{} + typename Feeding::Rest{}), typename Fed::Rest, Later...>();
  }
}

template <BrickKind Kind, class... Parts>
consteval auto CheckParts() {
  if constexpr (sizeof...(Parts) == 0 || !(IsBrick<Parts> && ...)) {
    static_assert(sizeof...(Parts) > 0 && (IsBrick<Parts> && ...),
                  "pbricks: pass one or more bricks; wrap a kernel, as in GpuBrick(kernel)");
    return Refused{};
  } else if constexpr ((std::is_same_v<typename Parts::Parameters, Refused> || ...)) {
    return Refused{};
  } else if constexpr (Kind == BrickKind::kPipe) {
    return Chain<ParameterList<>, typename Parts::Parameters...>();
  } else {
    return (typename Parts::Parameters{} + ...);
  }
}

template <BrickKind Kind, class... Parts>
class CompositeBrick
    : public Launcher<CompositeBrick<Kind, Parts...>, decltype(CheckParts<Kind, Parts...>())> {
 public:
  BrickInfo Info() const {
    return {kAbiVersion, Kind, &parts_, nullptr, nullptr, sizeof...(Parts), &InfoOfPart};
  }

 protected:
  explicit CompositeBrick(Parts&&... parts) : parts_(std::move(parts)...) {}

 private:
  static BrickInfo InfoOfPart(const void* object, int index) {
    BrickInfo info;
    const auto pick = [&](const Parts&... parts) {
      ((index-- == 0 ? void(info = parts.Info()) : void()), ...);
    };
    std::apply(pick, *static_cast<const std::tuple<Parts...>*>(object));
    return info;
  }

  std::tuple<Parts...> parts_;
};

}  // namespace pbricks::detail
