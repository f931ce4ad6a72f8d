#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

namespace pbricks::detail {

/// Whether a type can be moved between devices as bytes. Only their assignment keeps pairs and tuples from
/// being trivially copyable.
template <class T>
inline constexpr bool kIsElement = std::is_trivially_copyable_v<T>;
template <class First, class Second>
inline constexpr bool kIsElement<std::pair<First, Second>> = kIsElement<First> && kIsElement<Second>;
template <class... Members>
inline constexpr bool kIsElement<std::tuple<Members...>> = (kIsElement<Members> && ...);
template <class T>
inline constexpr bool kIsElement<const T> = kIsElement<T>;

}  // namespace pbricks::detail
