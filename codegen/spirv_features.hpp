// The names in the Target::features of a SPIR-V device.
#pragma once

#include <string>
#include <string_view>

#include "codegen/target.hpp"
#include "ir/type.hpp"

namespace pbricks::codegen::spirv {

/// A kernel may use OpGroupNonUniformBallot.
inline constexpr std::string_view kBallot = "ballot";
/// A shader may ask that its sub-groups meet again after a branch.
inline constexpr std::string_view kUniformControlFlow = "uniform-control-flow";
/// A shader may see its group memory as arrays of several types at once.
inline constexpr std::string_view kGroupViews = "group-views";
/// The driver silently miscompiles deeply nested code.
inline constexpr std::string_view kShallow = "shallow";
/// The driver takes 0 / x for 0 and x / 0 for any value, if it can work out that the operand is zero.
inline constexpr std::string_view kFoldsDivision = "folds-division";
/// The driver makes a load whose address all lanes share, even when they have all left for an exit.
inline constexpr std::string_view kIdleLoads = "idle-loads";

// The rest are of a device's floats or doubles, and end in the width. See OfType. An OpenCL device has at
// most rough division and roots.

// What the device offers.
inline constexpr std::string_view kAtomicAdd = "atomic-add";
inline constexpr std::string_view kRoundingMode = "rounding-mode";
inline constexpr std::string_view kSubnormalMode = "subnormal-mode";
inline constexpr std::string_view kSignedZeroMode = "signed-zero-mode";

// How its arithmetic falls short of IEEE 754, with all those modes set.
/// Sums, products or quotients lose subnormals. Every other operation is then taken to do so too.
inline constexpr std::string_view kFlushes = "flushes";
inline constexpr std::string_view kFlushingComparison = "flushing-comparison";
inline constexpr std::string_view kFlushingAbs = "flushing-abs";
inline constexpr std::string_view kFlushingWidening = "flushing-widening";
inline constexpr std::string_view kFlushingFma = "flushing-fma";
inline constexpr std::string_view kUnfusedFma = "unfused-fma";
inline constexpr std::string_view kRoughDivision = "rough-division";
inline constexpr std::string_view kRoughRoot = "rough-root";
/// Some number is rounded to the wrong whole one.
inline constexpr std::string_view kRoughRounding = "rough-rounding";
/// One of Newton's steps from the device's inverse root gives the nearest root of every ordinary number.
inline constexpr std::string_view kOneStepRoot = "one-step-root";
/// Some result is wrong even with the corrections for those.
inline constexpr std::string_view kIncorrigible = "incorrigible";

inline std::string OfType(std::string_view name, ir::Type type) {
  return std::string(name) + std::to_string(BitWidth(type));
}

inline void AddFeature(Target& target, std::string_view name) {
  target.features += (target.features.empty() ? "+" : ",+") + std::string(name);
}

}  // namespace pbricks::codegen::spirv
