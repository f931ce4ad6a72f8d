// The words for the IR's enumerations. The text and stored forms share them, so a released word
// keeps its meaning.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "ir/kernel.hpp"

namespace pbricks::ir {

template <class... Words>
constexpr auto WordList(Words... words) {
  return std::array<std::string_view, sizeof...(Words)>{words...};
}

template <class Row, std::size_t kRows>
constexpr auto WordColumn(const std::array<Row, kRows>& rows, std::string_view Row::* column) {
  std::array<std::string_view, kRows> words{};
  for (std::size_t i = 0; i < kRows; ++i) words[i] = rows[i].*column;
  return words;
}

/// One word an enumerator, in their order.
template <class Enum>
inline constexpr auto kNames = WordList();
template <>
inline constexpr auto kNames<Op> = WordColumn(kOps, &OpInfo::text);
template <>
inline constexpr auto kNames<MathFunction> = WordColumn(kMathFunctions, &MathInfo::name);
template <>
inline constexpr auto kNames<Type> = WordList("bool", "i8", "i16", "i32", "i64", "f16", "f32", "f64");
template <>
inline constexpr auto kNames<Combiner> =
    WordList("add", "mul", "min", "max", "umin", "umax", "and", "or", "xor", "exchange");
template <>
inline constexpr auto kNames<Measure> = WordList("width", "height", "depth", "size", "rank");
template <>
inline constexpr auto kNames<ParameterKind> =
    WordList("input", "output", "gather", "scatter", "reduce", "customreduce", "item", "groupitem",
             "grouparray", "constant", "closure", "global");
template <>
inline constexpr auto kNames<ObjectKind> =
    WordList("stream", "host", "constant", "private", "stack", "group", "accumulator", "buffer");
template <>
inline constexpr auto kNames<SiteKind> =
    WordList("flatindex", "indexx", "indexy", "indexz", "rank", "intoverflow", "lane", "offset", "division",
             "throw", "assert", "recursion", "trap", "print", "container", "misuse", "errorprint");
template <>
inline constexpr auto kNames<CaptureKind> =
    WordList("value", "pointer", "vector", "span", "stream", "unknown");
template <>
inline constexpr auto kNames<Reach> = WordList("anywhere", "native", "sequential");

inline constexpr std::string_view kAxisNames = "xyz";

template <class Enum>
constexpr bool IsEnumerator(std::int64_t value) {
  return value >= 0 && value < static_cast<std::int64_t>(kNames<Enum>.size());
}

template <class Enum>
constexpr bool IsValid(Enum value) {
  return IsEnumerator<Enum>(static_cast<std::int64_t>(value));
}

template <class Enum>
constexpr std::string_view Name(Enum value) {
  return IsValid(value) ? kNames<Enum>[static_cast<std::size_t>(value)] : "?";
}

template <class Enum>
std::optional<Enum> FromName(std::string_view name) {
  // Never destroyed: a brick in a static may still read a kernel while the process exits.
  static const auto* const kValues = [] {
    auto* values = new std::unordered_map<std::string_view, Enum>;
    for (std::size_t i = 0; i < kNames<Enum>.size(); ++i)
      values->emplace(kNames<Enum>[i], static_cast<Enum>(i));
    return values;
  }();
  const auto found = kValues->find(name);
  return found == kValues->end() ? std::nullopt : std::optional(found->second);
}

/// Calls `visit` with some value of the enumeration that `kind` stands for. False if there is none.
template <class Visitor>
bool VisitEnumeration(Immediate kind, const Visitor& visit) {
  switch (kind) {
    case Immediate::kFunction: visit(MathFunction::kSin); return true;
    case Immediate::kCombiner: visit(Combiner::kAdd); return true;
    case Immediate::kMeasure: visit(Measure::kWidth); return true;
    default: return false;
  }
}

}  // namespace pbricks::ir
