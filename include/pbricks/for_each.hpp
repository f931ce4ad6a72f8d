// Loops over the data that a program already has.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "pbricks/box.hpp"
#include "pbricks/detail/descriptor.hpp"
#include "pbricks/detail/loop_entry.hpp"
#include "pbricks/options.hpp"

namespace pbricks {
namespace detail {

/// The lowest and highest value of the type that a body takes for one index.
struct IndexLimits {
  std::int64_t lowest;
  std::int64_t highest;
};

inline namespace abi2 {

/// Like RunBrick. Throws an ArgumentError unless the domain has `rank` axes whose indices lie within
/// `limits`.
PBRICKS_API void RunLoop(const BrickInfo& brick, const Argument* arguments, const IndexLimits* limits,
                         int rank, PlainReport* report);

}  // namespace abi2

template <class Integer>
constexpr IndexLimits LimitsOf() {
  if constexpr (sizeof(Integer) < sizeof(std::int64_t)) {
    return {std::numeric_limits<Integer>::min(), std::numeric_limits<Integer>::max()};
  } else {
    return {std::is_signed_v<Integer> ? INT64_MIN : 0, INT64_MAX};
  }
}

template <class Domain>
concept LoopDomain = Length<Domain> || std::is_same_v<Domain, Shape> || std::is_same_v<Domain, Box>;

struct LoopBounds {
  Shape shape;
  LoopStart start{};

  explicit LoopBounds(const Shape& lengths) : shape(lengths) {}
  template <Length Count>
  explicit LoopBounds(Count count) : shape(count) {}
  explicit LoopBounds(const Box& box) : shape(box.GetShape()) {
    for (int axis = 0; axis < box.Rank(); ++axis) start.at[axis] = box.First(axis);
  }
};

template <bool StartsAtZero, class Body, class... Indices, class... Reductions, class... Targets>
PBRICKS_BUILD_TAG Report
RunBody(LoopSignature<ParameterList<Indices...>, ParameterList<Reductions...>> /*signature*/,
        const Options& options, const LoopBounds& bounds, const Body& body, Targets&... targets) {
  Report report;
  if constexpr (sizeof...(Indices) < 1 || sizeof...(Indices) > 3 ||
                !(IsReduction(kKindOf<Reductions>) && ...)) {
    static_assert(
        sizeof(Body) == 0,
        "pbricks: a loop's body is not mutable, and takes one to three integers and then its Reduces");
  } else if constexpr (sizeof...(Targets) != sizeof...(Reductions)) {
    static_assert(sizeof(Body) == 0, "pbricks: pass one target after the body for each of its Reduces");
  } else if constexpr (CheckArguments<true, Targets&...>(ParameterList<Reductions...>{})) {
    const KernelInfo* kernel =
        InfoOf<Loop<Body, StartsAtZero, Indices...>>(ParameterList<Item, LoopStart, Reductions...>{});
    constexpr IndexLimits kLimits[] = {LimitsOf<Indices>()...};  // NOLINT(*-avoid-c-arrays)
    RunLoop({kAbiVersion, BrickKind::kGpu, __builtin_addressof(body), kernel, &options},
            ArgumentArray<2 + sizeof...(Targets)>{{Bound<Item>(bounds.shape).Get(),
                                                   Bound<LoopStart>(bounds.start).Get(),
                                                   Bound<Reductions>(targets).Get()...}}
                .Get(),
            kLimits, sizeof...(Indices), ReportSink(report).Get());
  }
  return report;
}

}  // namespace detail

/// Calls `body` for each index of `domain`, which is a count, a Shape or a Box, and waits. The body takes one
/// integer for each axis, slowest first, and then one Reduce for each of the targets.
///
/// It may read and write whatever it reaches, but no element may change what another touches, atomics aside.
/// It runs on Options::provider or the current provider, and under `auto` wherever it finishes first.
template <detail::LoopDomain Domain, class Body, class... Targets>
PBRICKS_BUILD_TAG Report ForEach(const Options& options, const Domain& domain, const Body& body,
                                 Targets&... targets) {
  if constexpr (std::is_function_v<Body>) {
    return ForEach(options, domain, &body, targets...);
  } else {
    return detail::RunBody<!std::is_same_v<Domain, Box>>(detail::LoopSignatureOf<Body, Targets...>{}, options,
                                                         detail::LoopBounds(domain), body, targets...);
  }
}

template <detail::LoopDomain Domain, class Body, class... Targets>
PBRICKS_BUILD_TAG Report ForEach(const Domain& domain, const Body& body, Targets&... targets) {
  return ForEach(Options(), domain, body, targets...);
}

}  // namespace pbricks
