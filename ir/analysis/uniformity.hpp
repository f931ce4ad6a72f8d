#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// How a register differs between lanes that run together. Lane i holds lane 0's value plus
/// i * stride, wrapping; a uniform register has stride 0, and a varying one has none.
using Stride = std::optional<std::int64_t>;
inline constexpr Stride kUniform = 0;
inline constexpr Stride kVarying = std::nullopt;

struct Uniformity {
  std::vector<Stride> strides;  ///< By register.
  /// By label: lanes may reach the end of the construct, or of a trip of the loop, at different times.
  std::vector<bool> splits;
  /// By label: some lanes may leave for an outer construct while others stay.
  std::vector<bool> leaks;

  bool IsUniform(Reg reg) const { return strides[reg] == kUniform; }
  bool IsVarying(Reg reg) const { return !strides[reg].has_value(); }
};

/// `source` gives the stride of what an instruction takes from its surroundings: a position, a
/// worker's number. It is asked about the instructions without operands, and about `neighbor`.
Uniformity FindUniformity(const Kernel& kernel, const std::function<Stride(const Instruction&)>& source);

/// Between elements that follow each other on an axis. The kernel must use `position` alone for its place.
Uniformity FindUniformityAlong(const Kernel& kernel, int axis);

}  // namespace pbricks::ir
