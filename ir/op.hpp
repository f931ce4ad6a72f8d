#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace pbricks::ir {

enum class Op : std::uint8_t {
#define PBRICKS_OP(name, text, signature, a, b, effect) k##name,
#include "ir/ops.def"
#undef PBRICKS_OP
};

enum class MathFunction : std::uint8_t {
#define PBRICKS_MATH(name, text, operands) k##name,
#include "ir/math.def"
#undef PBRICKS_MATH
};

/// How a reduction, atomic or collective joins two values. The instruction's type says whether
/// kAdd, kMul, kMin and kMax are on floats or on signed integers. A NaN wins a floating kMin or
/// kMax, and -0 is below +0. The values match detail::Combiner in the public headers.
enum class Combiner : std::uint8_t { kAdd, kMul, kMin, kMax, kUMin, kUMax, kAnd, kOr, kXor, kExchange };

/// What `extent` asks of a shape. An axis that the shape lacks has length 1.
enum class Measure : std::uint8_t { kWidth, kHeight, kDepth, kSize, kRank };

/// The meaning of an instruction's `a` or `b`.
enum class Immediate : std::uint8_t {
  kNone,
  kBits,
  kNumber,
  kAxis,
  kAlignment,
  kLabel,
  kObject,
  kParameter,
  kSite,
  kFunction,
  kCombiner,
  kMeasure,
};

enum class Effect : std::uint8_t {
  kPure,        ///< Depends on its operands alone; may be moved, merged or dropped.
  kRead,        ///< May be dropped when unused.
  kWrite,       ///< Must run.
  kConvergent,  ///< Involves other elements, so it stays in its control flow.
  kConstruct,
  kTerminator,
};

struct OpInfo {
  std::string_view text;
  std::string_view signature;
  Immediate a;
  Immediate b;
  Effect effect;
};

inline constexpr std::array kOps = {
#define PBRICKS_OP(name, text, signature, a, b, effect) \
  OpInfo{text, signature, Immediate::k##a, Immediate::k##b, Effect::k##effect},
#include "ir/ops.def"
#undef PBRICKS_OP
};

struct MathInfo {
  std::string_view name;  ///< Of the C function on doubles.
  int operands;
};

inline constexpr std::array kMathFunctions = {
#define PBRICKS_MATH(name, text, operands) MathInfo{#text, operands},
#include "ir/math.def"
#undef PBRICKS_MATH
};

constexpr const OpInfo& Info(Op op) { return kOps[static_cast<std::size_t>(op)]; }
constexpr const MathInfo& Info(MathFunction function) {
  return kMathFunctions[static_cast<std::size_t>(function)];
}

}  // namespace pbricks::ir
