// The names in the Target::features of a SPIR-V device.
#pragma once

#include <string>
#include <string_view>

#include "codegen/target.hpp"

namespace pbricks::codegen::spirv {

/// A kernel may use OpGroupNonUniformBallot.
inline constexpr std::string_view kBallot = "ballot";

inline void AddFeature(Target& target, std::string_view name) {
  target.features += (target.features.empty() ? "+" : ",+") + std::string(name);
}

}  // namespace pbricks::codegen::spirv
